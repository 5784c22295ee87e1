"""Writing vectors in other tools' formats, a chunk at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np

from distembed.errors import InputError
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location


@dataclass(frozen=True)
class _Table:
    words: Sequence[str]
    counts: np.ndarray
    vectors: ChunkedArray

    def batches(self) -> Iterator[tuple[slice, np.ndarray]]:
        for index in self.vectors.indices():
            yield self.vectors.extent(*index)[0], self.vectors.read_chunk(*index)

    def lines(self, separator: str) -> Iterator[str]:
        # Nine digits are what it takes to get every float32 back exactly.
        form = separator.join(["%.9g"] * self.vectors.shape[1])
        for _, rows in self.batches():
            yield from (form % tuple(row) for row in rows.tolist())

    def header(self) -> bytes:
        return "{} {}\n".format(*self.vectors.shape).encode()


def export_vectors(
    target: Location, format: str, words: Sequence[str], counts: np.ndarray, vectors: ChunkedArray
) -> None:
    if format not in FORMATS:
        raise InputError(f"--format cannot be {format!r}. Choose from {', '.join(FORMATS)}.")
    table = _Table(words, counts, vectors)
    for name, write in FORMATS[format].items():
        place = target / name if name else target
        try:
            with place.writer() as file:
                write(table, file)
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot write {place}: {error.strerror}. Name another.") from None


def keyed_vectors(words: Sequence[str], counts: np.ndarray, vectors: np.ndarray) -> Any:
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(vectors.shape[1])
    keyed.index_to_key, keyed.vectors = list(words), np.array(vectors)
    keyed.key_to_index = {word: row for row, word in enumerate(words)}
    keyed.expandos["count"] = np.array(counts)
    return keyed


def _without_spaces(words: Sequence[str]) -> list[str]:
    """White space ends a word in these formats, so it becomes an underscore."""
    escaped = [re.sub(r"\s", "_", word) for word in words]
    [(word, uses)] = Counter(escaped).most_common(1)
    if uses > 1:
        raise InputError(
            f"This format has no room for spaces, and {uses} words would become {word!r}. "
            "Use --format parquet or gensim."
        )
    return escaped


def _text(table: _Table, file: IO[bytes], header: bool) -> None:
    file.write(table.header() if header else b"")
    for word, numbers in zip(_without_spaces(table.words), table.lines(" "), strict=True):
        file.write(f"{word} {numbers}\n".encode())


def _binary(table: _Table, file: IO[bytes]) -> None:
    words = _without_spaces(table.words)
    file.write(table.header())
    for span, rows in table.batches():
        for word, row in zip(words[span], rows.astype("<f4"), strict=True):
            file.write(word.encode() + b" " + row.tobytes() + b"\n")


def _gensim(table: _Table, file: IO[bytes]) -> None:
    keyed_vectors(table.words, table.counts, table.vectors.read()).save(file)


def _parquet(table: _Table, file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    dim = table.vectors.shape[1]
    vector = pyarrow.list_(pyarrow.float32(), dim)
    schema = pyarrow.schema({"word": pyarrow.string(), "count": pyarrow.int64(), "vector": vector})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for span, rows in table.batches():
            vectors = pyarrow.FixedSizeListArray.from_arrays(rows.reshape(-1), dim)
            writer.write_table(
                pyarrow.table([table.words[span], table.counts[span], vectors], schema=schema)
            )


def _projector_vectors(table: _Table, file: IO[bytes]) -> None:
    file.writelines(f"{numbers}\n".encode() for numbers in table.lines("\t"))


def _projector_metadata(table: _Table, file: IO[bytes]) -> None:
    file.write(b"word\tcount\n")
    for word, count in zip(table.words, table.counts.tolist(), strict=True):
        # A spreadsheet would run a word that starts like a formula, or join rows at a quote.
        label = re.sub(r'^(?=[-=+@].|")', "'", re.sub(r"\s", " ", word).strip())
        file.write(f"{label}\t{count}\n".encode())


def _projector_config(_table: _Table, file: IO[bytes]) -> None:
    file.write(b'embeddings {\n  tensor_name: "words"\n  tensor_path: "vectors.tsv"\n')
    file.write(b'  metadata_path: "metadata.tsv"\n}\n')


# Each format's files, by their names within the target; "" is the target itself.
FORMATS: dict[str, dict[str, Callable[[_Table, IO[bytes]], None]]] = {
    "word2vec": {"": partial(_text, header=True)},
    "word2vec-binary": {"": _binary},
    "glove": {"": partial(_text, header=False)},
    "gensim": {"": _gensim},
    "parquet": {"": _parquet},
    "projector": {
        "vectors.tsv": _projector_vectors,
        "metadata.tsv": _projector_metadata,
        "projector_config.pbtxt": _projector_config,
    },
}
