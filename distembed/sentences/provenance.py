"""Recording which model and pooling made sentence vectors, and checking that on reading."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.config import PoolingOptions, flag
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.sentences.embedded_files import EmbeddedFile

_PROBED_NUMBERS = 8
# A stage that is repaired on another processor may differ in its last bits.
_PROBE_TOLERANCE = 1e-5


def record_of(model: Model, pooling: PoolingOptions) -> dict[str, Any]:
    """Return what an output of `embed` says about how it was made."""
    identity = {"model": model.internal.stages["pooling"].folder, "probe": _probe(model)}
    return identity | pooling.subset(*pooling.names())


def checked_pooling(
    embedded: EmbeddedFile, model: Model, given: Mapping[str, Any]
) -> PoolingOptions:
    """Return how the rows were pooled. Refuse another model, and options that say otherwise.

    Without a record, the `given` options and the model's defaults are all there is to go by.
    """
    if not embedded.record:
        return model.internal.pooling_options(given)
    if not _is_comparable(embedded.record, model):
        raise InputError(
            f"{embedded.place} was made by another model or line of releases, or before a refit. "
            "Name that one, or embed it again."
        )
    recorded = PoolingOptions.pick(embedded.record)
    for name, value in given.items():
        if value is not None and not _agrees(name, value, recorded, embedded.width):
            raise InputError(
                f"{embedded.place} was not made with this {flag(name)}. Drop it, since queries "
                f"are pooled as the rows were ({recorded.pooling} pooling), or embed again."
            )
    return recorded


def _agrees(name: str, value: Any, recorded: PoolingOptions, width: int) -> bool:
    # Hybrid pooling admits every option, so the value is parsed whatever the pooling was.
    parsed = getattr(with_word_lists(PoolingOptions.pick({"pooling": "hybrid", name: value})), name)
    return bool(parsed == (width if name == "width" else getattr(recorded, name)))


def _is_comparable(record: Mapping[str, Any], model: Model) -> bool:
    folder = record.get("model")
    if folder == model.internal.stages["pooling"].folder and "probe" in record:
        probe = _probe(model)
        if len(probe) != len(record["probe"]):
            return False
        return np.allclose(record["probe"], probe, rtol=0, atol=_PROBE_TOLERANCE)
    return folder is None or folder in model.internal.comparable()


def _probe(model: Model) -> list[float]:
    """Return a few of the model's numbers, to tell apart two models with one fingerprint.

    A stage's fingerprint digests its inputs' names and its settings. Those are the same for two
    trainings on racing threads, and for a file that was changed but kept its size and date.
    """
    first_vector = model.internal.stored_vectors.read(0, 1)[0]
    component = model.internal.stages["pooling"].read("component")
    return [*first_vector[:_PROBED_NUMBERS].tolist(), *component[:_PROBED_NUMBERS].tolist()]
