"""An update's own vocabulary, with which the stages of a build can work on the new words alone.

Its targets are the words that now reach the minimum count. Its contexts are the fit's, in the
fit's order. It also has the model's other words that stand near a waiting word, for placement.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import Text
from distembed.corpus.vocabulary import (
    VocabularyRecord,
    allowed_by_lists,
    counting_cost,
    measure_vocabulary,
    write_vocabulary,
)
from distembed.corpus.word_counts import (
    FrequentWords,
    Tally,
    add_tallies,
    count_words,
    keep_frequent,
)
from distembed.runtime.graphs import task
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.words.updating.fit import Fit


def new_vocabulary_stage(fit: Fit, new_tokens: int) -> Stage[VocabularyRecord]:
    def graph(ctx: StageContext, waiting: Text) -> Delayed:
        buckets = count_words(ctx, waiting, min_count=1)
        write = partial(_choose_and_write, fit, new_tokens, ctx.location)
        return task("choose-vocabulary", write, buckets)

    return Stage(
        "vocabulary",
        VocabularyRecord,
        inputs=("waiting",),
        settings=None,
        graph=graph,
        cost=counting_cost,
        finished=measure_vocabulary,
    )


def _choose_and_write(
    fit: Fit, new_tokens: int, place: Location, buckets: list[FrequentWords]
) -> VocabularyRecord:
    """Words are numbered in three ways: among the model's known words, its rows, and here."""
    spellings, counts = add_tallies(bucket.tally for bucket in buckets)
    known = fit.known_spellings()
    entries = known.find(spellings)
    is_known = entries < len(known)
    unknown = Tally(spellings, np.where(is_known, 0, counts))
    frequent = keep_frequent(unknown, fit.options.min_count).tally
    new_words, new_counts = _admitted(fit, new_tokens, frequent)

    # The old words keep the counts of the fit, by which they were subsampled there.
    fitted = fit.stages["vocabulary"]
    with_vectors = fit.known_with_vectors()
    fitted_counts = fitted.read("counts")
    known_counts = np.append(fitted_counts, fit.counts()[fitted.record["targets"] :])
    contexts = fitted.read("contexts")
    old = np.union1d(entries[is_known], contexts)

    def numbers_here(chosen: np.ndarray) -> np.ndarray:
        return len(new_words) + np.searchsorted(old, chosen)

    # Any word that is no stop word may be a neighbour. The contexts come first.
    added = np.arange(len(fitted_counts), len(known))
    others = np.append(fitted.read("uncapped_contexts")[len(contexts) :], added)
    others = others[np.isin(others, old, kind="table")]
    targets = np.arange(len(new_words))
    uncapped = np.concatenate([numbers_here(contexts), numbers_here(others), targets])
    write_array(place / "uncapped_contexts", uncapped)

    rows = np.flatnonzero(np.isin(with_vectors, old, kind="table"))
    write_array(place / "settled_rows", rows)
    write_array(place / "settled_words", numbers_here(with_vectors[rows]))

    record = write_vocabulary(
        place,
        words=new_words + known.take(old).to_list(),
        counts=np.append(new_counts, known_counts[old]),
        targets=targets,
        contexts=numbers_here(contexts),
        tokens=fit.tokens,
        distinct=len(counts),
    )
    waiting = np.count_nonzero(~is_known) - len(frequent.counts)
    summary = f"{len(new_words):,} new words, and {waiting:,} that are still too rare"
    if len(new_words) < len(frequent.counts):
        summary += f"; the build's options keep {len(frequent.counts) - len(new_words):,} out"
    return {**record, "summary": summary}


def _admitted(fit: Fit, new_tokens: int, candidates: Tally) -> tuple[list[str], np.ndarray]:
    """Return the words that the build's lists and limits let in."""
    words, counts = candidates
    lowest, highest = fit.options.target_band
    frequencies = counts / (fit.tokens + fit.tokens_since + new_tokens)
    is_in_band = (lowest <= frequencies) & (frequencies <= highest)
    chosen = np.flatnonzero(is_in_band & allowed_by_lists(fit.stages["vocabulary"], words))
    if fit.options.max_vocab:
        room = max(0, fit.options.max_vocab - fit.vectors.shape[0])
        chosen = chosen[:room]
    return words.take(chosen).to_list(), counts[chosen]
