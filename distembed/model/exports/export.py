"""What every export shares: its files, and the vectors a chunk at a time."""

import gzip
import importlib.util
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from distembed.config.extensions import EXPORTS
from distembed.corpus.files.own_outputs import first_bytes, reading_once
from distembed.errors import InputError
from distembed.model.imports.vector_tables import side_file
from distembed.model.model import Model
from distembed.store.local_files import flush
from distembed.store.location import Location
from distembed.store.outputs import require_safe_output
from distembed.version import __version__


@dataclass(frozen=True)
class Export:
    """A format. `EXPORTS` lists them all.

    Attributes
    ----------
    usual_name
        What a release calls it.
    files
        What writes each file: "" is the target itself, ".ending" stands beside it, and any other
        name within it.
    names
        A pattern for the file names that choose this format.
    folder
        Instead of `files`, what fills a local folder.
    extra
        The package that it needs, and that the extra of the same name installs.
    recognises
        Says whether a file or folder is such an export. What is not there is none.
    recognises_side_file
        Says the same of a file that stands beside the target.
    contents
        The names directly within the folder that `folder` fills.
    takes_language
        Whether `folder` takes a `language`.
    """

    usual_name: str
    files: Mapping[str, Callable[[Model, IO[bytes]], None]] = field(default_factory=dict)
    names: str = "(?!)"
    folder: Callable[..., None] | None = None
    extra: str = ""
    recognises: Callable[[Location], bool] = lambda _place: False
    recognises_side_file: Callable[[Location], bool] = lambda _place: False
    contents: tuple[str, ...] = ()
    takes_language: bool = False

    def places(self, target: Location) -> list[Location]:
        """Return the files and subfolders that writing to a target makes or replaces."""
        return [_place(target, name) for name in (*self.files, *self.contents)]

    def foreign_files(self, target: Location) -> list[Location]:
        """Return what writing to a target would replace, though it is of another kind."""
        target_is_export = self.recognises(target)
        foreign = []
        for name in (*self.files, *self.contents):
            place = _place(target, name)
            is_beside = name.startswith(".")
            is_same_kind = self.recognises_side_file(place) if is_beside else target_is_export
            if place.exists() and not is_same_kind:
                foreign.append(place)
        return foreign

    def require_safe(self, target: Location) -> None:
        foreign = self.foreign_files(target)
        for place in self.places(target):
            require_safe_output(place, "an export of this format", lambda at: at not in foreign)

    def write(self, model: Model, target: Location, language: str | None = None) -> None:
        if language is not None and not self.takes_language:
            raise InputError("Only spaCy's format has a language. Drop --language.")
        if self.extra and not importlib.util.find_spec(self.extra):
            raise InputError(
                f"This format needs the {self.extra} extra. Run: pip install {self.extra}"
            )
        try:
            with ExitStack() as outputs:  # No file replaces an old one until all are whole.
                for name, write in self._writers(model, outputs, language).items():
                    place = _place(target, name)
                    file = outputs.enter_context(place.writer())
                    with compressing(file, place.name) as packed:
                        write(model, packed)
                    flush(file)
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot write {target}: {error.strerror}. Name another.") from None

    def _writers(
        self, model: Model, outputs: ExitStack, language: str | None
    ) -> Mapping[str, Callable[[Model, IO[bytes]], None]]:
        if not self.folder:
            return self.files
        folder = Path(outputs.enter_context(tempfile.TemporaryDirectory()))
        options = {"language": language} if self.takes_language else {}
        self.folder(model, folder, **options)
        paths = filter(Path.is_file, folder.rglob("*"))
        return {path.relative_to(folder).as_posix(): partial(copy_file, path) for path in paths}


def is_export(place: Location) -> bool:
    """Say whether a file or folder is an export of any format, or the side file of one."""
    with reading_once():
        # Formats of a folder ask for files within it, which costs requests to an object store.
        is_folder = not first_bytes(place)
        exports = [export for export in EXPORTS.values() if is_folder == ("" not in export.files)]
        return any(
            export.recognises(place) or export.recognises_side_file(place) for export in exports
        )


def origin_of(model: Model) -> dict[str, str]:
    """Return what an output records of its making. The stage's name identifies the vectors."""
    return {"version": __version__, "vectors": model.internal.stages["vectors"].folder}


def copy_file(path: Path, _model: Model, file: IO[bytes]) -> None:
    with path.open("rb") as source:
        shutil.copyfileobj(source, file)


def _place(target: Location, name: str) -> Location:
    if name.startswith("."):
        return side_file(target, name)
    return target / name if name else target


def compressing(file: IO[bytes], name: str) -> AbstractContextManager[Any]:
    """Wrap a file in the compression that its name promises, if any."""
    ending = name.lower().rpartition(".")[2]
    if ending == "gz":
        return gzip.GzipFile("", "wb", 6, file, mtime=0)
    module = {"bz2": "bz2", "xz": "lzma", "zst": "backports.zstd"}.get(ending)
    return importlib.import_module(module).open(file, "wb") if module else nullcontext(file)


def single_lines(words: Sequence[str], breaks: str = r"\s") -> list[str]:
    """Return the words with "_" for the characters that would end one."""
    escaped = [re.sub(breaks, "_", word) for word in words]
    [(word, uses)] = Counter(escaped).most_common(1)
    if uses > 1:
        raise InputError(
            f"This format has no room for spaces, and {uses} words would become {word!r}. "
            "Use --format parquet or gensim."
        )
    return escaped


def vector_chunks(model: Model) -> Iterator[tuple[slice, np.ndarray]]:
    vectors = model.internal.stored_vectors
    for index in vectors.indices():
        yield vectors.extent(*index)[0], vectors.read_chunk(*index)


def vector_lines(model: Model, separator: str) -> Iterator[str]:
    # Nine digits are what it takes to get every float32 back exactly.
    form = separator.join(["%.9g"] * model.dim)
    for _, rows in vector_chunks(model):
        yield from (form % tuple(row) for row in rows.tolist())
