"""Recording which model and pooling made sentence vectors, and checking that on reading.

A cosine between vectors from two models, or from two poolings, is a number without meaning, and
nothing in the vectors would show the mistake.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.config import PoolingOptions, flag
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.sentences.embedded_files import EmbeddedFile
from distembed.store.upgrade import upgraded_sentence_record

# How many numbers a probe takes from the first word vector, and as many from the SIF component.
_PROBED_NUMBERS = 8
# A stage that is repaired on another processor may differ in its last bits.
_PROBE_TOLERANCE = 1e-5


def record_of(model: Model, pooling: PoolingOptions) -> dict[str, Any]:
    """Return what an output of `embed` says about how it was made."""
    return {
        "model": model.internal.stages["pooling"].folder,
        "probe": _probe(model),
        **pooling.subset(*pooling.names()),
    }


def checked_pooling(
    embedded: EmbeddedFile, model: Model, given: Mapping[str, Any]
) -> PoolingOptions:
    """Return how the rows were pooled. Refuse another model, and options that say otherwise.

    Without a record, the `given` options and the model's defaults are all there is to go by.
    """
    record = upgraded_sentence_record(embedded.record)
    if not record:
        return model.internal.pooling_options(given)
    if not _is_comparable(record, model):
        raise InputError(
            f"{embedded.place} was made by another model or line of releases, or before a refit. "
            "Name that one, or embed it again."
        )

    recorded = PoolingOptions.pick(record)
    for name, value in given.items():
        if value is None:
            continue
        # A record names no width where the default was used, but the vectors have one.
        actual = embedded.width if name == "width" else getattr(recorded, name)
        if _parsed_option(name, value) != actual:
            raise InputError(
                f"{embedded.place} was not made with this {flag(name)}. Drop it, since queries "
                f"are pooled as the rows were ({recorded.pooling} pooling), or embed again."
            )
    return recorded


def _parsed_option(name: str, value: Any) -> Any:
    """Return an option's value as a record would hold it, such as a file's words for its path."""
    # Hybrid pooling admits every option, so the value is parsed whatever the pooling was.
    options = PoolingOptions.pick({"pooling": "hybrid", name: value})
    return getattr(with_word_lists(options), name)


def _is_comparable(record: Mapping[str, Any], model: Model) -> bool:
    """Whether the record names this model, or a release that is aligned with it."""
    if record["model"] is None:
        return True
    same_fingerprint = record["model"] == model.internal.stages["pooling"].folder
    if same_fingerprint and record["probe"] is not None:
        probe = _probe(model)
        if len(probe) != len(record["probe"]):
            return False
        return np.allclose(record["probe"], probe, rtol=0, atol=_PROBE_TOLERANCE)
    return record["model"] in model.internal.comparable()


def _probe(model: Model) -> list[float]:
    """Return a few of the model's numbers, to tell apart two models with one fingerprint.

    A stage's fingerprint digests its inputs' names and its settings. Those are the same for two
    trainings on racing threads, and for a file that was changed but kept its size and date.
    """
    first_vector = model.internal.stored_vectors.read(0, 1)[0]
    component = model.internal.stages["pooling"].read("component")
    return first_vector[:_PROBED_NUMBERS].tolist() + component[:_PROBED_NUMBERS].tolist()
