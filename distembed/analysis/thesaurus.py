"""A thesaurus for a search engine or a spreadsheet, in which only well-founded pairs are active.

Neighbours are words that are used alike, and opposites are among the nearest of them. So a pair
is active only if something besides the vectors says that its words mean the same.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.analysis.thesaurus_formats import (
    Synonym,
    Thesaurus,
    is_thesaurus,
    survives_analysis,
    thesaurus_format,
    thesaurus_text,
)
from distembed.analysis.word_forms import WordPair, forms_of_one_word
from distembed.config import FileOptions, ThesaurusOptions, refuse_unknown
from distembed.corpus.lists.relations import ListEntry, Lists, read_entries
from distembed.model.exports.export import compressing, origin_of
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.neighbours import best_rows, unit
from distembed.store.location import Location, PathLike
from distembed.store.outputs import require_safe_output
from distembed.words.guidance.knowledge import Knowledge, known_pairs

logger = logging.getLogger(__name__)
# Two of a model's rows, the lower first.
RowPair = tuple[int, int]


def thesaurus(
    model: Model | PathLike,
    output: PathLike,
    *,
    allow: Lists = (),
    deny: Lists = (),
    antonyms: Lists = (),
    wordnet: PathLike | None = None,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write synonyms for Solr or Elasticsearch, or as a table.

    Words that are among each other's nearest are active if they are inflections or spellings of
    one word, or synonyms in WordNet or in the lists that guided the model. The other neighbours
    are written as candidates, which a search engine ignores.

    Parameters
    ----------
    allow, deny
        Lists as for `guide`. Allowed pairs are active, and denied pairs and lone words are never
        written. If lone words are allowed, only those get synonyms from the model.
    antonyms
        Pairs to leave out, besides those that guided the model.
    wordnet
        The folder of WordNet's database, for its synonyms and its antonyms.
    **options
        `format`, `threshold`, `top` and `max_words`, as for `distembed thesaurus`.

    Returns
    -------
    dict
        The `output` and its `format`; the `words` and `pairs` that are active; the pairs that are
        `candidates`; and the antonyms that were `left_out`.
    """
    refuse_unknown(options, ThesaurusOptions.names())
    chosen = ThesaurusOptions.pick(options)
    model = as_model(model, storage_options)
    place = Location.of(output, storage_options)
    require_safe_output(place, "a thesaurus", is_thesaurus, [allow, deny, antonyms, wordnet])
    format = chosen.format or thesaurus_format(place.name)
    encoding = FileOptions(encoding=encoding).encoding
    allowed = read_entries(allow, encoding, storage_options)
    denied = read_entries(deny, encoding, storage_options)
    knowledge = Knowledge.read((), antonyms, wordnet, encoding, storage_options)

    near = _mutual_pairs(model, chosen, _lone(allowed))
    opposites = {*known_pairs(model, knowledge.antonyms)[0], *_guiding_pairs(model, "antonyms")}
    neighbours = [pair for pair in near if pair not in opposites]
    is_active = _judged(model, neighbours, knowledge)
    is_active.update(dict.fromkeys(_allowed_pairs(allowed), True))
    found = _entries(model, is_active, denied)

    with place.writer() as file, compressing(file, place.name) as packed:
        packed.write(thesaurus_text(found, format, origin_of(model)).encode(errors="replace"))
    active = [sum(synonym.is_active for synonym in synonyms) for synonyms in found.values()]
    return {
        "output": str(place),
        "format": format,
        "words": sum(count > 0 for count in active),
        "pairs": sum(active) // 2,
        "candidates": (sum(map(len, found.values())) - sum(active)) // 2,
        "left_out": len(near) - len(neighbours),
    }


def _judged(model: Model, neighbours: list[RowPair], knowledge: Knowledge) -> dict[WordPair, bool]:
    """Say of each pair of neighbours whether there is evidence that they mean the same."""
    # A lighter pair holds only in a rarer sense, as "billion" and "trillion" do for "very many".
    weights = known_pairs(model, knowledge.synonyms)[0]
    listed = {pair for pair, weight in weights.items() if weight >= 1}
    listed.update(_guiding_pairs(model, "synonyms"))
    words = {pair: (model.words[pair[0]], model.words[pair[1]]) for pair in neighbours}
    forms = forms_of_one_word(words.values())
    return {words[pair]: pair in listed or words[pair] in forms for pair in neighbours}


def _lone(entries: list[ListEntry]) -> list[str]:
    return [entry.words[0] for entry in entries if len(entry.words + entry.others) == 1]


def _allowed_pairs(entries: list[ListEntry]) -> list[WordPair]:
    pairs = [pair for entry in entries for pair in entry.pairs()]
    lost = sorted({word for pair in pairs for word in pair if not survives_analysis(word)})
    if lost:
        logger.warning(
            "%d allowed words, such as %r, are left out: Lucene keeps nothing of them, and would "
            "refuse the file.",
            len(lost),
            lost[0],
        )
    return pairs


def _guiding_pairs(model: Model, kind: str) -> list[RowPair]:
    """Return the "synonyms" or the "antonyms" that last guided a model."""
    stages = [
        model.internal.stages[name]
        for name in ("guidance", "vectors")
        if name in model.internal.stages
    ]
    listed = [stage.read(kind) for stage in stages if (stage.location / kind).children()]
    return [(first, second) for rows in listed for first, second in rows.tolist()]


def _mutual_pairs(model: Model, options: ThesaurusOptions, only: list[str]) -> list[RowPair]:
    """Return the words that are among each other's nearest. A zero vector is near to none."""
    # Numbers are all near each other, and are only of interest where they are ids.
    is_content = str.isalnum if model.internal.tokeniser.split == "whitespace" else str.isalpha
    frequent = model.words[: options.max_words or None]
    wanted = {row for row in map(model.index, only) if row is not None}
    rows = sorted(wanted | {row for row, word in enumerate(frequent) if any(map(is_content, word))})
    if not rows:
        return []
    units = unit(model.vectors[rows])
    nearest = [
        {other for other, cosine in hits if cosine >= options.threshold}
        for hits in best_rows(units, [units], options.top + 1)
    ]
    pairs = [
        (rows[first], rows[second])
        for first, others in enumerate(nearest)
        for second in sorted(others)
        if first < second and first in nearest[second]
    ]
    return [pair for pair in pairs if not only or wanted.intersection(pair)]


def _entries(
    model: Model, is_active: Mapping[WordPair, bool], denied: list[ListEntry]
) -> Thesaurus:
    """List each pair under both its words, spelled as a search engine meets them."""

    def spelled(word: str) -> str:
        word = word if word in model.internal.rows else model.internal.spelling(word)
        return " ".join((word.replace("_", " ") if model.internal.phrase_stages else word).split())

    denied_words = set(map(spelled, _lone(denied)))
    denied_pairs = {frozenset(map(spelled, pair)) for entry in denied for pair in entry.pairs()}
    found: dict[str, dict[str, Synonym]] = defaultdict(dict)
    # Where a pair comes twice, in two spellings, the active one comes last and stays.
    for pair in sorted(is_active, key=is_active.__getitem__):
        first, second = map(spelled, pair)
        if first == second or denied_words & {first, second} or {first, second} in denied_pairs:
            continue
        if not (survives_analysis(first) and survives_analysis(second)):
            continue
        cosine = None
        if all(word in model for word in pair):
            cosine = float(np.dot(unit(model[pair[0]]), unit(model[pair[1]])))
        found[first][second] = Synonym(second, cosine, is_active[pair])
        found[second][first] = Synonym(first, cosine, is_active[pair])
    return {
        word: sorted(found[word].values(), key=lambda synonym: -(synonym.cosine or 1))
        for word in sorted(found)
    }
