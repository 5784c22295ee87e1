"""Reading back the tables and matrices that `export` writes, whose layout needs no guessing.

The names and headers of those formats are defined here, and the writers in `exports/` use them.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from distembed.corpus.files.text_files import lines_of
from distembed.corpus.formats import columnar
from distembed.corpus.lists.spreadsheets import from_cell
from distembed.corpus.tables import Dialect, read_rows
from distembed.errors import InputError
from distembed.store.location import Location

# A word and its vector.
VectorRow = tuple[str, np.ndarray]

NPY_MAGIC = b"\x93NUMPY"
# The ending of the list of words that stands beside a matrix.
WORDS_ENDING = ".words.txt"
# The name of the matrix in a safetensors file, and NumPy's names for that format's floats.
TENSOR_NAME = "embeddings"
_TENSOR_DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
# The files in a folder for TensorBoard's projector.
PROJECTOR_VECTORS = "vectors.tsv"
PROJECTOR_LABELS = "metadata.tsv"
PROJECTOR_CONFIG = "projector_config.pbtxt"
# A Parquet table is read this many rows at a time.
_ROWS_AT_ONCE = 4096


def side_file(place: Location, ending: str) -> Location:
    """Return the file beside this one that has another ending, as v.words.txt is to v.npy.gz."""
    name = re.sub(r"(\.\w+?)?(\.(gz|bz2|xz|zst))?$", ending, place.name, count=1)
    return place.parent / name


# CSV and TSV.


def table_header(dim: int) -> list[str]:
    return ["word", *(f"dim_{number}" for number in range(1, dim + 1))]


def header_delimiter(line: str) -> str | None:
    """If a line is the header of an exported table, return what separates its columns."""
    for delimiter in (",", "\t"):
        titles = line.rstrip("\r\n").split(delimiter)
        dim = len(titles) - 1
        if dim > 0 and titles == table_header(dim):
            return delimiter
    return None


# Parquet.


@contextmanager
def open_parquet(place: Location, file: IO[bytes]) -> Iterator[Any]:
    """Open a table of word vectors as a `ParquetFile`, or say why the file is none."""
    with columnar.open_parquet(place, file) as table:
        if not _has_word_vectors(table.schema_arrow):
            raise InputError(
                f"{place} has the columns {', '.join(table.schema_arrow.names)}. Give a table "
                "with text in `word`, and lists of numbers in `vector`."
            )
        yield table


def _has_word_vectors(schema: Any) -> bool:
    """Say whether an Arrow schema has a column of words and one of vectors, named as ours are."""
    from pyarrow import types

    if schema.names.count("word") != 1 or schema.names.count("vector") != 1:
        return False
    word = schema.field("word").type
    vector = schema.field("vector").type
    is_text = types.is_string(word) or types.is_large_string(word)
    # pandas and DuckDB write the column back as lists of no fixed length.
    is_variable_list = types.is_list(vector) or types.is_large_list(vector)
    is_list = types.is_fixed_size_list(vector) or is_variable_list
    return is_text and is_list and types.is_floating(vector.value_type)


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


def parquet_rows(place: Location, table: Any) -> Iterator[VectorRow]:
    """Yield the words and vectors of a table from `open_parquet`."""
    lengths_seen = set()
    for batch in table.iter_batches(_ROWS_AT_ONCE, columns=["word", "vector"]):
        # A missing vector has the length None.
        lengths_seen.update(batch["vector"].value_lengths().unique().to_pylist())
        if batch["word"].null_count or len(lengths_seen) > 1 or not all(lengths_seen):
            raise InputError(
                f"Some rows of {place} lack a word or a whole vector. Remove those rows first."
            )
        numbers = batch["vector"].flatten().to_numpy(zero_copy_only=False)
        vectors = numbers.astype(np.float32).reshape(len(batch), -1)
        yield from zip(batch["word"].to_pylist(), vectors, strict=True)


# NumPy and safetensors.


class MatrixHeader(NamedTuple):
    """The shape and type of a matrix of floats that is stored row by row."""

    rows: int
    dim: int
    dtype: np.dtype


def is_matrix_file(head: bytes) -> bool:
    """Say whether a file that starts with these bytes is a .npy or safetensors file."""
    # The latter starts with the length of its JSON header in eight bytes, the last four being zero.
    return head.startswith(NPY_MAGIC) or head[4:10] == b'\0\0\0\0{"'


def matrix_rows(place: Location, stream: IO[bytes], head: bytes) -> Iterator[VectorRow]:
    """Yield the rows of a .npy or safetensors file, with the words of the list beside it."""
    header = read_matrix_header(stream, head)
    if header is None:
        raise InputError(
            f"{place} is not one matrix of floats, stored row by row. Save it as "
            "numpy.save(path, numpy.ascontiguousarray(matrix, 'float32'))."
        )
    word_list = side_file(place, WORDS_ENDING)
    if not word_list.exists():
        raise InputError(f"{place} holds no words. List one for each row in {word_list}.")
    words = list(lines_of(word_list))
    if len(words) != header.rows:
        raise InputError(
            f"{place} has {header.rows:,} rows, and {word_list} has {len(words):,} words. "
            "Export both again."
        )
    row_bytes = header.dim * header.dtype.itemsize
    for word in words:
        row = stream.read(row_bytes)
        if len(row) < row_bytes:
            raise InputError(f"{place} breaks off before its last row. Fetch it again.")
        yield word, np.frombuffer(row, header.dtype).astype(np.float32)


def read_matrix_header(stream: IO[bytes], head: bytes) -> MatrixHeader | None:
    """Read past a .npy or safetensors header. Return None unless rows of floats follow it."""
    read_header = _read_npy_header if head.startswith(NPY_MAGIC) else _read_safetensors_header
    try:
        shape, dtype = read_header(stream)
    except (ValueError, LookupError, TypeError):
        return None
    if len(shape) != 2 or not shape[1] or dtype.kind != "f":
        return None
    return MatrixHeader(shape[0], shape[1], dtype)


def _read_npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("A plain matrix has a header of version 1.0.")
    shape, is_by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    if is_by_columns:
        raise ValueError("The matrix is not stored row by row.")
    return shape, dtype


def _read_safetensors_header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    header_bytes = int.from_bytes(stream.read(8), "little")
    tensors = json.loads(stream.read(header_bytes))
    if tensors.keys() - {"__metadata__"} != {TENSOR_NAME}:
        raise ValueError("The file holds other tensors.")
    tensor = tensors[TENSOR_NAME]
    return tuple(tensor["shape"]), np.dtype(_TENSOR_DTYPES[tensor["dtype"]])


# TensorBoard's projector.


def labels_beside(place: Location) -> Location | None:
    """Return the file that has the words for a table of bare numbers, if there is one.

    It is named as metadata.tsv is to vectors.tsv, or as v.words.txt is to v.tsv.
    """
    if place.protocol.startswith("http"):  # A web server may answer for any name.
        return None
    names = [side_file(place, WORDS_ENDING).name]
    for replacement in ("metadata", "meta"):
        name, count = re.subn(r"(vectors|vecs|tensors?)(?=\.tsv)", replacement, place.name)
        if count:
            names.append(name)
    return next((place.parent / name for name in names if (place.parent / name).exists()), None)


def read_labels(place: Location, encoding: str | None) -> list[str]:
    """Read the projector's labels. They have no quotes, and a header only with several columns."""
    labels = list(lines_of(place, encoding))
    if labels and "\t" in labels[0]:
        dialect = Dialect("\t", 1, tuple(labels[0].split("\t")), has_quotes=False)
        column = dialect.column("word", "token", "term", "item", "name", "label") or 0
        labels = ["".join(row.fields[column : column + 1]) for row in read_rows(labels, dialect)]
    # The export puts an apostrophe before a quote, as it does before a formula.
    return [label[1:] if label.startswith("'\"") else from_cell(label) for label in labels]
