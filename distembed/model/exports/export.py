"""`Export`, which describes a format and writes it safely, and what the formats' writers share."""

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

# Writes one file of an export.
Writer = Callable[[Model, IO[bytes]], None]
# The key in `Export.files` for the file that the user named.
TARGET = ""
# A pattern that matches no name.
_NO_NAME = "(?!)"
# The module that compresses each ending, apart from gzip's.
_COMPRESSORS = {"bz2": "bz2", "xz": "lzma", "zst": "backports.zstd"}


def _recognises_nothing(_place: Location) -> bool:
    return False


@dataclass(frozen=True)
class Export:
    """A format. `EXPORTS` lists them all.

    Attributes
    ----------
    usual_name
        What a release calls it.
    files
        What writes each file: `TARGET` is the target itself, ".ending" stands beside it, and any
        other name within it.
    names
        A pattern for the file names that choose this format.
    folder
        Instead of `files`, what fills a local folder, for libraries that write no other way.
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
    files: Mapping[str, Writer] = field(default_factory=dict)
    names: str = _NO_NAME
    folder: Callable[..., None] | None = None
    extra: str = ""
    recognises: Callable[[Location], bool] = _recognises_nothing
    recognises_side_file: Callable[[Location], bool] = _recognises_nothing
    contents: tuple[str, ...] = ()
    takes_language: bool = False

    def write(self, model: Model, target: Location, language: str | None = None) -> None:
        """Write a model in this format. No file replaces an old one until all are whole."""
        if language is not None and not self.takes_language:
            raise InputError("Only spaCy's format has a language. Drop --language.")
        if self.extra and not importlib.util.find_spec(self.extra):
            raise InputError(
                f"This format needs the {self.extra} extra. Run: pip install {self.extra}"
            )
        try:
            with ExitStack() as stack:
                for name, write in self._writers(model, language, stack).items():
                    place = _place_of(target, name)
                    file = stack.enter_context(place.writer())
                    with compressing(file, place.name) as stream:
                        write(model, stream)
                    flush(file)
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot write {target}: {error.strerror}. Name another.") from None

    def _writers(
        self, model: Model, language: str | None, stack: ExitStack
    ) -> Mapping[str, Writer]:
        """Return `files`; or fill a temporary folder, and return what copies each of its files."""
        if self.folder is None:
            return self.files
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if self.takes_language:
            self.folder(model, folder, language=language)
        else:
            self.folder(model, folder)
        paths = [path for path in folder.rglob("*") if path.is_file()]
        return {path.relative_to(folder).as_posix(): partial(_copy_file, path) for path in paths}

    def places(self, target: Location) -> list[Location]:
        """Return the files and subfolders that writing to a target makes or replaces."""
        return [_place_of(target, name) for name in (*self.files, *self.contents)]

    def foreign_files(self, target: Location) -> list[Location]:
        """Return what writing to a target would replace, though it is of another kind."""
        target_is_export = self.recognises(target)
        foreign = []
        for name in (*self.files, *self.contents):
            place = _place_of(target, name)
            is_beside = name.startswith(".")
            is_same_kind = self.recognises_side_file(place) if is_beside else target_is_export
            if place.exists() and not is_same_kind:
                foreign.append(place)
        return foreign

    def require_safe(self, target: Location) -> None:
        """Raise if writing to a target would replace anything but an export of this format."""
        foreign = self.foreign_files(target)
        for place in self.places(target):
            require_safe_output(place, "an export of this format", lambda old: old not in foreign)


def _place_of(target: Location, name: str) -> Location:
    """Return where a key of `Export.files` or `Export.contents` is written."""
    if name == TARGET:
        return target
    if name.startswith("."):
        return side_file(target, name)
    return target / name


def _copy_file(path: Path, _model: Model, file: IO[bytes]) -> None:
    with path.open("rb") as source:
        shutil.copyfileobj(source, file)


def is_export(place: Location) -> bool:
    """Say whether a file or folder is an export of any format, or the side file of one."""
    with reading_once():
        is_file = bool(first_bytes(place))
        for export in EXPORTS.values():
            # Formats of a folder ask for files within it, which costs requests to an object store.
            writes_file = TARGET in export.files
            if writes_file != is_file:
                continue
            if export.recognises(place) or export.recognises_side_file(place):
                return True
    return False


# What the writers share.


def origin_of(model: Model) -> dict[str, str]:
    """Return what an output records of its making. The stage's name identifies the vectors."""
    return {"version": __version__, "vectors": model.internal.vectors_identity}


def compressing(file: IO[bytes], name: str) -> AbstractContextManager[Any]:
    """Wrap a file in the compression that its name promises, if any."""
    ending = name.lower().rpartition(".")[2]
    if ending == "gz":
        # Without a name and a time in the header, the same content gives the same bytes.
        return gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0)
    if ending in _COMPRESSORS:
        return importlib.import_module(_COMPRESSORS[ending]).open(file, "wb")
    return nullcontext(file)


def escaped_words(words: Sequence[str], separators: str = r"\s") -> list[str]:
    """Replace by "_" the characters that would end a word, unless two words then become one."""
    escaped = [re.sub(separators, "_", word) for word in words]
    [(word, uses)] = Counter(escaped).most_common(1)
    if uses > 1:
        raise InputError(
            f"This format has no room for spaces, and {uses} words would become {word!r}. "
            "Use --format parquet or gensim."
        )
    return escaped


def vector_chunks(model: Model) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the vectors a stored chunk at a time, each with its range of rows."""
    vectors = model.internal.stored_vectors
    for index in vectors.indices():
        rows, _ = vectors.extent(*index)
        yield rows, vectors.read_chunk(*index)


def vector_lines(model: Model, separator: str) -> Iterator[str]:
    """Yield each vector as text."""
    # Nine digits are what it takes to get every float32 back exactly.
    template = separator.join(["%.9g"] * model.dim)
    for _, vectors in vector_chunks(model):
        for vector in vectors.tolist():
            yield template % tuple(vector)
