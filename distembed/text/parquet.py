"""Opening a Parquet corpus."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distembed.errors import InputError
from distembed.text.opening import OpenText


def open_parquet(file: OpenText) -> Any:
    import pyarrow.parquet

    with parquet_errors(file):
        return pyarrow.parquet.ParquetFile(file.stream, buffer_size=1 << 20, pre_buffer=False)


@contextmanager
def parquet_errors(file: OpenText) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
        if isinstance(error, ConnectionError):
            raise
        raise InputError(
            f"{file.location} is not whole Parquet ({error}). Fetch it again."
        ) from None
