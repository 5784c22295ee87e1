"""A Parquet table of words, counts and vectors."""

from typing import IO

from distembed.exchange.export_files import Export, vector_chunks
from distembed.model.model import Model


def _parquet(model: Model, file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    dim = model.dim
    vector = pyarrow.list_(pyarrow.float32(), dim)
    schema = pyarrow.schema({"word": pyarrow.string(), "count": pyarrow.int64(), "vector": vector})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for span, rows in vector_chunks(model):
            vectors = pyarrow.FixedSizeListArray.from_arrays(rows.reshape(-1), dim)
            counts = [None] * len(rows) if model._has_estimated_counts else model.counts[span]
            writer.write_table(pyarrow.table([model.words[span], counts, vectors], schema=schema))


PARQUET = Export("vectors.parquet", {"": _parquet}, names=r"\.parquet$")
