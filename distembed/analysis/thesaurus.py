"""A thesaurus for a search engine or a spreadsheet, in which only well-founded pairs are active.

Neighbours are words that are used alike, and opposites are among the nearest of them. So a pair
is active only if something besides the vectors says that its words mean the same.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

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
from distembed.config.keywords import ThesaurusKeywords
from distembed.corpus.lists.relations import ListEntry, Lists, read_entries, unmatched_list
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


class ThesaurusSummary(TypedDict):
    """The result of `thesaurus`."""

    output: str
    format: str
    words: int
    pairs: int
    candidates: int
    left_out: int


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
    **options: Unpack[ThesaurusKeywords],
) -> ThesaurusSummary:
    """Write synonyms for Solr or Elasticsearch, or as a table.

    Words that are among each other's nearest are active if they are inflections or spellings of
    one word, or synonyms in WordNet or in the lists that guided the model. The other neighbours
    are written as candidates, which a search engine ignores.

    Parameters
    ----------
    model, output
        A model or its path, and the file to write. Its name chooses the default format.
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

    Examples
    --------
    >>> summary = distembed.thesaurus("mine.zarr", "synonyms.txt", allow=[("tv", "telly")])
    >>> summary["format"]
    'solr'
    >>> from pathlib import Path
    >>> "tv => tv, telly" in Path("synonyms.txt").read_text(encoding="utf-8")
    True
    """
    refuse_unknown(options, ThesaurusOptions.names())
    chosen = ThesaurusOptions.pick(options)
    model = as_model(model, storage_options)
    target = Location.of(output, storage_options)
    require_safe_output(target, "a thesaurus", is_thesaurus, [allow, deny, antonyms, wordnet])
    format = chosen.format or thesaurus_format(target.name)
    encoding = FileOptions(encoding=encoding).encoding
    allowed = read_entries(allow, encoding, storage_options)
    denied = read_entries(deny, encoding, storage_options)
    knowledge = Knowledge.read((), antonyms, wordnet, encoding, storage_options)
    _check_lists(model, allowed, denied, knowledge.antonyms)

    mutual_pairs = _mutual_neighbours(model, chosen, only=_lone_words(allowed))
    listed_antonyms, _ = known_pairs(model, knowledge.antonyms)
    opposites = {*listed_antonyms, *_guiding_pairs(model, "antonyms")}
    neighbours = [pair for pair in mutual_pairs if pair not in opposites]
    is_active = _judge_neighbours(model, neighbours, knowledge)
    for pair in _allowed_pairs(allowed):
        is_active[pair] = True
    entries = _list_by_word(model, is_active, denied)

    text = thesaurus_text(entries, format, origin_of(model))
    with target.writer() as file, compressing(file, target.name) as compressed:
        compressed.write(text.encode(errors="replace"))

    active_counts = []
    for synonyms in entries.values():
        active_counts.append(sum(synonym.is_active for synonym in synonyms))
    listed_count = sum(len(synonyms) for synonyms in entries.values())
    # Each pair is listed under both of its words.
    return {
        "output": str(target),
        "format": format,
        "words": sum(count > 0 for count in active_counts),
        "pairs": sum(active_counts) // 2,
        "candidates": (listed_count - sum(active_counts)) // 2,
        "left_out": len(mutual_pairs) - len(neighbours),
    }


def _check_lists(
    model: Model, allowed: list[ListEntry], denied: list[ListEntry], antonyms: list[ListEntry]
) -> None:
    """Refuse a list that can have no effect. The model need not know the words of allowed pairs."""
    paired = {_as_searched(model, word) for pair in _pairs(allowed) for word in pair}

    def is_known(word: str) -> bool:
        return word in model or _as_searched(model, word) in paired

    for flag, entries in (("--allow", allowed), ("--deny", denied), ("--antonyms", antonyms)):
        words = (word for entry in entries for word in entry.words + entry.others)
        if entries and not any(map(is_known, words)):
            raise unmatched_list(flag, entries, "has a word that the model knows")
    lone_words = _lone_words(allowed)
    if lone_words and not any(word in model for word in lone_words):
        logger.warning(
            "No word gets synonyms from the model, since it knows none of those that stand alone "
            "in --allow, such as %r. If that is a title, start its line with #.",
            lone_words[0],
        )


def _pairs(entries: list[ListEntry]) -> list[WordPair]:
    return [pair for entry in entries for pair in entry.pairs()]


def _mutual_neighbours(model: Model, options: ThesaurusOptions, only: list[str]) -> list[RowPair]:
    """Return the words that are among each other's nearest. A zero vector is near to none.

    If `only` has words, each pair holds at least one of them.
    """
    wanted_rows = {row for row in map(model.index, only) if row is not None}
    rows = sorted(wanted_rows | _frequent_rows(model, options.max_words))
    if not rows:
        return []
    units = unit(model.vectors[rows])
    nearest = []
    for hits in best_rows(units, [units], options.top + 1):  # A word finds itself too.
        nearest.append({other for other, cosine in hits if cosine >= options.threshold})

    pairs = []
    for first, others in enumerate(nearest):
        for second in sorted(others):
            if first < second and first in nearest[second]:
                pairs.append((rows[first], rows[second]))
    if only:
        return [pair for pair in pairs if wanted_rows.intersection(pair)]
    return pairs


def _frequent_rows(model: Model, max_words: int) -> set[int]:
    """Return the rows of the words that may get synonyms, among the first `max_words` or all."""
    # Numbers are all near each other, and are only of interest where they are ids.
    is_content = str.isalnum if model.internal.tokeniser.split == "whitespace" else str.isalpha
    words = model.words[:max_words] if max_words else model.words
    return {row for row, word in enumerate(words) if any(map(is_content, word))}


def _judge_neighbours(
    model: Model, neighbours: list[RowPair], knowledge: Knowledge
) -> dict[WordPair, bool]:
    """Say of each pair of neighbours whether there is evidence that they mean the same."""
    weights, _ = known_pairs(model, knowledge.synonyms)
    # A lighter pair holds only in a rarer sense, as "billion" and "trillion" do for "very many".
    listed = {rows for rows, weight in weights.items() if weight >= 1}
    listed.update(_guiding_pairs(model, "synonyms"))
    word_pairs = [(model.words[first], model.words[second]) for first, second in neighbours]
    forms = forms_of_one_word(word_pairs)
    return {
        words: rows in listed or words in forms
        for rows, words in zip(neighbours, word_pairs, strict=True)
    }


def _guiding_pairs(model: Model, kind: str) -> list[RowPair]:
    """Return the "synonyms" or the "antonyms" that last guided a model."""
    pairs: list[RowPair] = []
    # The stage that applied the lists is called "vectors" if no other came after it.
    for name in ("guidance", "vectors"):
        stage = model.internal.stages.get(name)
        if stage is not None and (stage.location / kind).children():
            pairs.extend((first, second) for first, second in stage.read(kind).tolist())
    return pairs


def _lone_words(entries: list[ListEntry]) -> list[str]:
    """Return the words that are alone in their entries."""
    return [entry.words[0] for entry in entries if len(entry.words + entry.others) == 1]


def _allowed_pairs(entries: list[ListEntry]) -> list[WordPair]:
    """Return the entries' pairs, with a warning if some of their words cannot be written."""
    pairs = _pairs(entries)
    words = {word for pair in pairs for word in pair}
    unusable = sorted(word for word in words if not survives_analysis(word))
    if unusable:
        logger.warning(
            "%d allowed words, such as %r, are left out: Lucene keeps nothing of them, and would "
            "refuse the file.",
            len(unusable),
            unusable[0],
        )
    return pairs


def _list_by_word(
    model: Model, is_active: Mapping[WordPair, bool], denied: list[ListEntry]
) -> Thesaurus:
    """List each pair that is not denied under both its words."""
    denied_words = {_as_searched(model, word) for word in _lone_words(denied)}
    denied_pairs = set()
    for entry in denied:
        for pair in entry.pairs():
            denied_pairs.add(frozenset(_as_searched(model, word) for word in pair))

    synonyms: dict[str, dict[str, Synonym]] = defaultdict(dict)
    # Where a pair comes twice, in two spellings, the active one comes last and stays.
    for pair in sorted(is_active, key=is_active.__getitem__):
        first = _as_searched(model, pair[0])
        second = _as_searched(model, pair[1])
        if first == second or denied_words & {first, second} or {first, second} in denied_pairs:
            continue
        if not (survives_analysis(first) and survives_analysis(second)):
            continue
        cosine = None
        if all(word in model for word in pair):
            cosine = float(np.dot(unit(model[pair[0]]), unit(model[pair[1]])))
        synonyms[first][second] = Synonym(second, cosine, is_active[pair])
        synonyms[second][first] = Synonym(first, cosine, is_active[pair])

    # A synonym without a cosine was allowed by the user, and goes first.
    return {
        word: sorted(synonyms[word].values(), key=lambda synonym: -(synonym.cosine or 1))
        for word in sorted(synonyms)
    }


def _as_searched(model: Model, word: str) -> str:
    """Spell a word as a search engine meets it: normalised, and a phrase with single spaces."""
    if word not in model.internal.rows:
        word = model.internal.spelling(word)
    if model.internal.phrase_stages:
        word = word.replace("_", " ")
    return " ".join(word.split())
