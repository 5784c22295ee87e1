"""gensim's own file of `KeyedVectors`."""

from typing import IO

from distembed.exchange.export_files import Export
from distembed.model.model import Model


def _save(model: Model, file: IO[bytes]) -> None:
    model.to_gensim().save(file)


KEYED_VECTORS = Export("gensim.kv", {"": _save}, names=r"\.(kv|wordvectors)$")
