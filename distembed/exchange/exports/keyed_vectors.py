"""gensim's own file of `KeyedVectors`."""

from typing import IO

from distembed.exchange.export_files import Export
from distembed.model.model import Model
from distembed.readers.signatures import first_bytes
from distembed.store.location import Location


def _save(model: Model, file: IO[bytes]) -> None:
    model.to_gensim().save(file)


def _recognises(place: Location) -> bool:
    """A pickle names its class first, so it need not be opened."""
    start = first_bytes(place)[:80]
    return start.startswith(b"\x80") and b"gensim.models.keyedvectors" in start


KEYED_VECTORS = Export(
    "gensim.kv", {"": _save}, names=r"\.(kv|wordvectors)$", recognises=_recognises
)
