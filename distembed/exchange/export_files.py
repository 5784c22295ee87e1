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

from distembed.errors import InputError
from distembed.model.model import Model
from distembed.store.local_files import flush
from distembed.store.location import Location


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
    """

    usual_name: str
    files: Mapping[str, Callable[[Model, IO[bytes]], None]] = field(default_factory=dict)
    names: str = "(?!)"
    folder: Callable[[Model, Path], None] | None = None
    extra: str = ""

    def write(self, model: Model, target: Location) -> None:
        if self.extra and not importlib.util.find_spec(self.extra):
            raise InputError(
                f"This format needs the {self.extra} extra. Run: pip install {self.extra}"
            )
        try:
            with ExitStack() as outputs:  # No file replaces an old one until all are whole.
                for name, write in self._writers(model, outputs).items():
                    file = outputs.enter_context((place := _place(target, name)).writer())
                    with _packed(file, place.name) as packed:
                        write(model, packed)
                    flush(file)
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot write {target}: {error.strerror}. Name another.") from None

    def _writers(
        self, model: Model, outputs: ExitStack
    ) -> Mapping[str, Callable[[Model, IO[bytes]], None]]:
        if not self.folder:
            return self.files
        self.folder(model, folder := Path(outputs.enter_context(tempfile.TemporaryDirectory())))
        paths = filter(Path.is_file, folder.rglob("*"))
        return {path.relative_to(folder).as_posix(): partial(copy_file, path) for path in paths}


def copy_file(path: Path, _model: Model, file: IO[bytes]) -> None:
    with path.open("rb") as source:
        shutil.copyfileobj(source, file)


def _place(target: Location, name: str) -> Location:
    if name.startswith("."):
        return target.parent / re.sub(r"(\.\w+?)?(\.(gz|bz2|xz|zst))?$", name, target.name, count=1)
    return target / name if name else target


def _packed(file: IO[bytes], name: str) -> AbstractContextManager[Any]:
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
    vectors = model._stored_vectors
    for index in vectors.indices():
        yield vectors.extent(*index)[0], vectors.read_chunk(*index)


def vector_lines(model: Model, separator: str) -> Iterator[str]:
    # Nine digits are what it takes to get every float32 back exactly.
    form = separator.join(["%.9g"] * model.dim)
    for _, rows in vector_chunks(model):
        yield from (form % tuple(row) for row in rows.tolist())


def spreadsheet_text(word: str) -> str:
    """A spreadsheet would run a word that starts like a formula, or join rows at a quote."""
    return re.sub(r'^(?=[-=+@].|")', "'", re.sub(r"\s", " ", word).strip())
