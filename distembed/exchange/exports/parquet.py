"""A Parquet table of words, counts and vectors."""

import json
from contextlib import ExitStack
from typing import IO

from distembed.errors import InputError
from distembed.exchange.export_files import Export, origin_of, vector_chunks
from distembed.model.model import Model
from distembed.readers.archives import PARQUET_MAGIC, open_bytes
from distembed.readers.signatures import first_bytes
from distembed.readers.vector_tables import open_parquet, seekable_copy
from distembed.store.location import Location


def _parquet(model: Model, file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    dim = model.dim
    vector = pyarrow.list_(pyarrow.float32(), dim)
    columns = {"word": pyarrow.string(), "count": pyarrow.int64(), "vector": vector}
    schema = pyarrow.schema(columns, {"distembed": json.dumps(origin_of(model))})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for span, rows in vector_chunks(model):
            vectors = pyarrow.FixedSizeListArray.from_arrays(rows.reshape(-1), dim)
            counts = [None] * len(rows) if model._has_estimated_counts else model.counts[span]
            writer.write_table(pyarrow.table([model.words[span], counts, vectors], schema=schema))


def _recognises(place: Location) -> bool:
    """Go by the columns, since release 0.2 recorded no origin, and added columns are a user's."""
    if not first_bytes(place).startswith(PARQUET_MAGIC):
        return False
    try:
        with ExitStack() as stack:
            file, compression, _ = stack.enter_context(open_bytes(place))
            if compression:
                file = stack.enter_context(seekable_copy(file))
            schema = stack.enter_context(open_parquet(place, file)).schema_arrow
    except InputError:
        return False
    return schema.names == ["word", "count", "vector"]


PARQUET = Export("vectors.parquet", {"": _parquet}, names=r"\.parquet$", recognises=_recognises)
