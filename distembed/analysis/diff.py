"""What changed between two models, beyond the noise of each word."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, Literal, TypedDict, Unpack

from distembed.analysis.change.vectors import Side, judge_vectors
from distembed.config import Workers, refuse_unknown
from distembed.config.keywords import WorkerKeywords
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.runtime.connection import open_engine
from distembed.runtime.engine import Engine
from distembed.store.location import PathLike

Basis = Literal["text", "counts", "vectors"]

# A comparison is conclusive if this many words could be judged, or half of those that are shared.
_ENOUGH_JUDGED = 200


class ChangedWord(TypedDict):
    """How a word changed.

    Attributes
    ----------
    size
        0 for no change, and about 1 for an unrelated meaning.
    counts
        How often each model has seen it. A count is None if the model was imported without any.
    cosine, usual
        How alike it is in the two models, and how alike noise alone would leave it.
    surprise
        How far it moved, in standard errors; or if vectors are compared, in its peers' deviations.
    judged, flagged
        Whether the text is enough to tell, and whether the word changed beyond the noise.
    before, after
        Its neighbours in each model.
    contexts_before, contexts_after
        The words near it that it lost and gained most. They are empty if vectors are compared.
    """

    word: str
    size: float
    counts: list[int | None]
    cosine: float
    usual: float
    surprise: float
    judged: bool
    flagged: bool
    before: list[str]
    after: list[str]
    contexts_before: list[str]
    contexts_after: list[str]


class Differences(TypedDict):
    """The result of `diff`."""

    compared: Basis
    conclusive: bool
    notes: list[str]
    new_words: list[str]
    lost_words: list[str]
    shared: int
    judged: int
    unjudged: list[str]
    drift: float
    flagged: list[str]
    changed: list[ChangedWord]


def diff(
    old: Model | PathLike,
    new: Model | PathLike,
    topn: int = 20,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[WorkerKeywords],
) -> Differences:
    """List the words that came, went and changed their meaning.

    The contexts of each word in both models' text, or else in their counts, are compared in one
    space. Models that have neither, such as slim and imported ones, are compared by their vectors.

    Parameters
    ----------
    old, new
        Models, or their paths. Their dimensions may differ.
    topn
        How many of the words that changed most to describe.
    storage_options
        Credentials and other settings for the file system of a URL.
    **options
        `workers`, `memory` or `scheduler`, as for `build`.

    Returns
    -------
    dict
        What was `compared`: "text", "counts" or "vectors". `new_words` and `lost_words`, most
        frequent first. The number of `shared` words, how many of them were `judged`, and the
        `unjudged` ones, whose text is too little to tell. If that goes for nearly all, the result
        is not `conclusive`, and `notes` says so. The `drift` is the median size of the frequent
        words' changes. Then come all `flagged` words, with changes of meaning before those of
        style, and the `topn` that `changed` most, flagged or not. Each is a `ChangedWord`.

    Examples
    --------
    >>> smaller = distembed.build("texts", "smaller.zarr", dim=20, max_vocab=500)
    >>> differences = distembed.diff("mine.zarr", smaller, topn=3)
    >>> differences["compared"], differences["shared"], differences["flagged"]
    ('text', 500, [])
    >>> list(differences["changed"][0])[:3]
    ['word', 'size', 'counts']
    """
    refuse_unknown(options, Workers.names())
    old = as_model(old, storage_options)
    new = as_model(new, storage_options)
    with open_engine(Workers.pick(options)) as engine:
        return compare_models(old, new, topn, engine=engine)


def compare_models(
    old: Model,
    new: Model,
    topn: int,
    most_words: int | None = None,
    *,
    engine: Engine | None = None,
) -> Differences:
    """Compare the models on the `engine`, or else on Dask's own choice of workers.

    With `most_words`, the cost has a bound: only so many frequent words are compared, and only a
    sample of a long text is read.
    """
    before = Side.read(old, most_words)
    after = Side.read(new, most_words)
    shared = [word for word in after.words if word in before.rows]
    if not shared:
        raise InputError("The models share no words. Compare models of one language and tokeniser.")
    topn = min(max(topn, 0), len(shared))

    basis, notes = _choose_basis(old, new)
    if basis == "vectors":
        judgement = judge_vectors(before, after, shared)
        contexts = None
    else:
        # This loads the compiler, which comparing vectors does not need.
        from distembed.analysis.change.evidence import weigh_evidence

        with nullcontext(engine) if engine else open_engine(Workers()) as opened:
            judgement, contexts = weigh_evidence(
                opened, before, after, shared, topn, by=basis, sample=most_words is not None
            )

    described = judgement.order[:topn]
    words = [shared[index] for index in described]
    neighbours_before = before.neighbours(words)
    neighbours_after = after.neighbours(words)
    changed = [
        ChangedWord(
            word=shared[index],
            size=float(judgement.sizes[index]),
            counts=[side.count_of(shared[index]) for side in (before, after)],
            cosine=float(judgement.cosines[index]),
            usual=float(judgement.usual[index]),
            surprise=float(judgement.surprises[index]),
            judged=bool(judgement.is_judged[index]),
            flagged=bool(judgement.is_flagged[index]),
            before=neighbours_before[rank],
            after=neighbours_after[rank],
            contexts_before=contexts[rank].before if contexts else [],
            contexts_after=contexts[rank].after if contexts else [],
        )
        for rank, index in enumerate(described)
    ]

    judged = int(judgement.is_judged.sum())
    is_conclusive = judged >= min(_ENOUGH_JUDGED, len(shared) / 2)
    if not is_conclusive:
        notes.insert(0, _too_little(judged, len(shared)))
    return {
        "compared": basis,
        "conclusive": is_conclusive,
        "notes": notes,
        "new_words": [word for word in after.words if word not in before.rows],
        "lost_words": [word for word in before.words if word not in after.rows],
        "shared": len(shared),
        "judged": judged,
        "unjudged": [word for index, word in enumerate(shared) if not judgement.is_judged[index]],
        "drift": judgement.drift,
        "flagged": [shared[index] for index in judgement.order if judgement.is_flagged[index]],
        "changed": changed,
    }


def _too_little(judged: int, shared: int) -> str:
    return (
        f"The text is too little to tell what changed: only {judged:,} of {shared:,} shared words "
        "can be judged. Compare models of more text."
    )


def _choose_basis(old: Model, new: Model) -> tuple[Basis, list[str]]:
    """Return the best evidence that both models have, and notes on what it cannot show."""
    if _differ_by_guidance(old, new):
        return "vectors", ["The models have the same text, and differ in their guidance."]
    if old.internal.texts() and new.internal.texts():
        return "text", []

    windows = [_window_of(old), _window_of(new)]
    if None in windows:
        reason = "A model has neither its text nor its counts, as when it is slim or imported."
    elif windows[0] != windows[1]:
        reason = "A model no longer has its text, and the two were counted with other windows."
    elif old.internal.added or new.internal.added:
        note = "The counts are those of the last full fits. What updates added is not compared."
        return "counts", [note]
    else:
        return "counts", []
    return "vectors", [f"{reason} Vectors are noisy, and may hide changes in a small corpus."]


def _differ_by_guidance(old: Model, new: Model) -> bool:
    """Guiding moves the vectors and leaves the text, so only the vectors can show what it did."""
    if old.internal.manifest.get("guidance") == new.internal.manifest.get("guidance"):
        return False
    return old.words == new.words and bool((old.counts == new.counts).all())


def _window_of(model: Model) -> tuple[Any, ...] | None:
    """Return what decides which pairs a model has counted, or None if it has no counts."""
    counts = model.internal.stages.get("cooccurrence")
    if counts is None:
        return None
    window = counts.record["windows"][0]
    return (window.get("kind", "window"), window["subsample"], *window["weights"])
