"""Reading back the tables and matrices that `export` writes, whose layout needs no guessing."""

import csv
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from distembed.corpus.files.text_files import open_text
from distembed.corpus.lists.spreadsheets import from_cell
from distembed.errors import InputError
from distembed.store.location import Location

NPY_MAGIC = b"\x93NUMPY"
WORDS_ENDING = ".words.txt"
TENSOR_NAME = "embeddings"
PROJECTOR_VECTORS = "vectors.tsv"
PROJECTOR_LABELS = "metadata.tsv"
PROJECTOR_CONFIG = "projector_config.pbtxt"
_ROWS_AT_ONCE = 4096


def table_header(dim: int) -> list[str]:
    return ["word", *(f"dim_{number}" for number in range(1, dim + 1))]


def header_delimiter(line: str) -> str | None:
    """If a line is the header of an exported table, return what separates its columns."""
    for delimiter in ",\t":
        titles = line.rstrip("\r\n").split(delimiter)
        if len(titles) > 1 and titles == table_header(len(titles) - 1):
            return delimiter
    return None


def table_rows_of(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row below the header, with its line's number. A broken row has no fields."""
    rows = csv.reader(lines, delimiter=delimiter)
    while True:
        try:
            fields = next(rows, None)
        except csv.Error:
            yield rows.line_num + 1, []
            continue
        if fields is None:
            return
        if any(fields):
            yield rows.line_num + 1, [from_cell(fields[0]), *fields[1:]]


def side_file(place: Location, ending: str) -> Location:
    """Return the file beside this one that has another ending, as v.words.txt is to v.npy.gz."""
    return place.parent / re.sub(r"(\.\w+?)?(\.(gz|bz2|xz|zst))?$", ending, place.name, count=1)


def lines_of(place: Location) -> Iterator[str]:
    """Yield the lines of a file that we wrote, without their ends."""
    with open_text(place) as file:
        yield from (line.removesuffix("\n") for line in file.lines())


@contextmanager
def seekable_copy(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the bytes in a file of their own, since Parquet is read from its end."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def has_word_vectors(schema: Any) -> bool:
    """Say whether an Arrow schema has a column of words and one of vectors, named as ours are."""
    from pyarrow import types

    if schema.names.count("word") != 1 or schema.names.count("vector") != 1:
        return False
    word = schema.field("word").type
    vector = schema.field("vector").type
    is_text = types.is_string(word) or types.is_large_string(word)
    # pandas and DuckDB write the column back as lists of no fixed length.
    is_list = types.is_fixed_size_list(vector) or types.is_list(vector)
    is_list = is_list or types.is_large_list(vector)
    return is_text and is_list and types.is_floating(vector.value_type)


@contextmanager
def open_parquet(place: Location, file: IO[bytes]) -> Iterator[Any]:
    """Open a Parquet table of word vectors, or say why the file is none."""
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(file)
        if not has_word_vectors(table.schema_arrow):
            raise InputError(
                f"{place} has the columns {', '.join(table.schema_arrow.names)}. Give a table "
                "with text in `word`, and lists of numbers in `vector`."
            )
        yield table
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{place} is a damaged Parquet file ({error}). Fetch it again.") from None


def parquet_counts(table: Any) -> dict[str, int] | None:
    """Return each word's count, unless the table lacks some, as it does for estimated ones."""
    if "count" not in table.schema_arrow.names:
        return None
    columns = table.read(columns=["word", "count"]).to_pydict()
    counts: dict[str, int] = {}
    for word, count in zip(columns["word"], columns["count"], strict=True):
        if not isinstance(count, int):
            return None
        counts.setdefault(word, max(1, count))
    return counts


def parquet_rows(place: Location, table: Any) -> Iterator[tuple[str, np.ndarray]]:
    lengths = set()
    for batch in table.iter_batches(_ROWS_AT_ONCE, columns=["word", "vector"]):
        lengths.update(batch["vector"].value_lengths().unique().to_pylist())
        if batch["word"].null_count or len(lengths) > 1 or not all(lengths):
            raise InputError(
                f"Some rows of {place} lack a word or a whole vector. Remove those rows first."
            )
        numbers = batch["vector"].flatten().to_numpy(zero_copy_only=False)
        vectors = numbers.astype(np.float32).reshape(len(batch), -1)
        yield from zip(batch["word"].to_pylist(), vectors, strict=True)


def is_matrix_file(head: bytes) -> bool:
    """A safetensors file starts with the length of its JSON header, in eight bytes."""
    return head.startswith(NPY_MAGIC) or head[4:10] == b'\0\0\0\0{"'


def read_matrix_header(stream: IO[bytes], head: bytes) -> tuple[tuple[int, ...], np.dtype] | None:
    """Pass over a .npy or safetensors header. If rows of floats follow, return shape and type."""
    try:
        if head.startswith(NPY_MAGIC):
            if np.lib.format.read_magic(stream) != (1, 0):
                return None
            shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
            if by_columns:
                return None
        else:
            tensors = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
            if tensors.keys() - {"__metadata__"} != {TENSOR_NAME}:
                return None
            shape = tuple(tensors[TENSOR_NAME]["shape"])
            dtype = np.dtype(
                {"F16": "<f2", "F32": "<f4", "F64": "<f8"}[tensors[TENSOR_NAME]["dtype"]]
            )
    except (ValueError, LookupError, TypeError):
        return None
    if len(shape) != 2 or not shape[1] or dtype.kind != "f":
        return None
    return shape, dtype


def matrix_rows(
    place: Location, stream: IO[bytes], head: bytes
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the rows of a .npy or safetensors file, with the words of the list beside it."""
    header = read_matrix_header(stream, head)
    if header is None:
        raise InputError(
            f"{place} is not one matrix of floats, stored row by row. Save it as "
            "numpy.save(path, numpy.ascontiguousarray(matrix, 'float32'))."
        )
    (rows, dim), dtype = header
    word_list = side_file(place, WORDS_ENDING)
    if not word_list.exists():
        raise InputError(f"{place} holds no words. List one for each row in {word_list}.")
    words = list(lines_of(word_list))
    if len(words) != rows:
        raise InputError(
            f"{place} has {rows:,} rows, and {word_list} has {len(words):,} words. "
            "Export both again."
        )
    for word in words:
        row = stream.read(dim * dtype.itemsize)
        if len(row) < dim * dtype.itemsize:
            raise InputError(f"{place} breaks off before its last row. Fetch it again.")
        yield word, np.frombuffer(row, dtype).astype(np.float32)


def projector_folder(place: Location) -> Location | None:
    """Return the projector's folder that a place is, or whose bare numbers it holds."""
    folder = place.parent if place.name == PROJECTOR_VECTORS else place
    if folder.protocol.startswith("http"):  # A web server has no folders to list.
        return None
    return folder if {PROJECTOR_VECTORS, PROJECTOR_LABELS} <= set(folder.children()) else None


def projector_rows(folder: Location) -> Iterator[tuple[str, np.ndarray]]:
    labels = list(lines_of(folder / PROJECTOR_LABELS))
    if labels and "\t" in labels[0]:  # Only a file of several columns has a header.
        labels = [label.partition("\t")[0] for label in labels[1:]]
    lengths = set()
    try:
        for label, line in zip(labels, lines_of(folder / PROJECTOR_VECTORS), strict=True):
            vector = np.array(line.split("\t"), np.float32)
            lengths.add(len(vector))
            if len(lengths) > 1:
                raise ValueError
            yield label[1:] if label.startswith("'\"") else from_cell(label), vector
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"{folder} does not hold one vector for each label. Export it again."
        ) from None
