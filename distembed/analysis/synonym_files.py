"""A thesaurus of mutual neighbours, for a search engine or a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from distembed.config import FileOptions, ThesaurusOptions, refuse_unknown
from distembed.errors import InputError
from distembed.exchange.export_files import spreadsheet_text
from distembed.guidance.knowledge import Knowledge, known_pairs
from distembed.model.best_rows import best_rows
from distembed.model.model import Model, as_model
from distembed.model.neighbours import unit
from distembed.readers.relations import Entry, Lists, read_entries
from distembed.store.location import Location, PathLike

# Each word's synonyms, with their cosines where the model has both.
Thesaurus = Mapping[str, Mapping[str, float | None]]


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
    """Write the words that are among each other's nearest, as Solr's synonyms or as CSV.

    Parameters
    ----------
    allow, deny
        Lists as for `guide`. Allowed pairs are always written, and denied pairs and lone words
        never. If lone words are allowed, only those get synonyms from the model.
    antonyms, wordnet
        Pairs to leave out, besides those that guided the model.
    **options
        `format`, `threshold`, `top` and `max_words`, as for `distembed thesaurus`.

    Returns
    -------
    dict
        The `output`, its `format`, its `words` and `pairs`, and the pairs that were `left_out`.
    """
    refuse_unknown(options, ThesaurusOptions.names())
    chosen, model = ThesaurusOptions.pick(options), as_model(model, storage_options)
    place, encoding = Location.of(output, storage_options), FileOptions(encoding=encoding).encoding
    if place.children():
        raise InputError(f"{place} is a folder. Give -o the name of a file.")
    allowed, denied = (read_entries(own, encoding, storage_options) for own in (allow, deny))
    opposed = Knowledge.read((), antonyms, wordnet, encoding, storage_options).antonyms
    barred = {*known_pairs(model, opposed)[0], *_guiding_antonyms(model)}
    near = _mutual_pairs(model, chosen, _lone(allowed))
    pairs = [(model.words[a], model.words[b]) for a, b in near if (a, b) not in barred]
    found = _entries(model, pairs + [pair for entry in allowed for pair in entry.pairs()], denied)
    format = chosen.format or ("csv" if place.name.lower().endswith(".csv") else "solr")
    with place.writer() as file:
        file.writelines(line.encode(errors="replace") for line in _WRITERS[format](found))
    count = sum(map(len, found.values())) // 2
    return {
        "output": str(place),
        "format": format,
        "words": len(found),
        "pairs": count,
        "left_out": len(near) - len(pairs),
    }


def _lone(entries: list[Entry]) -> list[str]:
    return [entry.words[0] for entry in entries if len(entry.words + entry.others) == 1]


def _guiding_antonyms(model: Model) -> list[tuple[int, int]]:
    stages = [model._stages[name] for name in ("guidance", "vectors") if name in model._stages]
    listed = [own.read("antonyms") for own in stages if (own.location / "antonyms").children()]
    return [(first, second) for rows in listed for first, second in rows.tolist()]


def _mutual_pairs(
    model: Model, options: ThesaurusOptions, only: list[str]
) -> list[tuple[int, int]]:
    """Numbers are near each other, unless they are ids, and a search engine drops bare signs."""
    letters = r"[^\W_]" if model._tokeniser.split == "whitespace" else r"[^\W\d_]"
    wanted = {row for row in map(model.index, only) if row is not None}
    frequent = model.words[: options.max_words or None]
    rows = sorted({*wanted, *(at for at, word in enumerate(frequent) if re.search(letters, word))})
    units = unit(model.vectors[rows])
    nearest = [
        {other for other, cosine in own if cosine >= options.threshold}
        for own in (best_rows(units, [units], options.top + 1) if rows else ())
    ]
    pairs = [
        (rows[a], rows[b])
        for a, own in enumerate(nearest)
        for b in sorted(own)
        if a < b and a in nearest[b]
    ]
    return [pair for pair in pairs if not only or wanted.intersection(pair)]


def _entries(model: Model, pairs: list[tuple[str, str]], denied: list[Entry]) -> Thesaurus:
    def spelled(word: str) -> str:
        word = word if word in model._rows else model._spelling(word)
        return " ".join((word.replace("_", " ") if model._phrase_stages else word).split())

    words = set(map(spelled, _lone(denied)))
    barred = {frozenset(map(spelled, pair)) for entry in denied for pair in entry.pairs()}
    found: dict[str, dict[str, float | None]] = defaultdict(dict)
    for pair in pairs:
        first, second = map(spelled, pair)
        if first != second and not words & {first, second} and {first, second} not in barred:
            known = all(word in model for word in pair)
            cosine = float(np.dot(*(unit(model[word]) for word in pair))) if known else None
            found[first][second] = found[second][first] = cosine
    return {
        word: dict(sorted(found[word].items(), key=lambda own: -(own[1] or 1)))
        for word in sorted(found)
    }


def _solr(found: Thesaurus) -> Iterator[str]:
    """Explicit mappings keep a word's synonyms from becoming each other's."""
    for word, synonyms in found.items():
        escaped = [re.sub(r"[\\,=]|^#", r"\\\g<0>", own) for own in (word, *synonyms)]
        yield f"{escaped[0]} => {', '.join(escaped)}\n"


def _csv(found: Thesaurus) -> Iterator[str]:
    rows = csv.writer(content := io.StringIO())
    rows.writerow(["word", "synonym", "cosine"])
    for word, synonyms in found.items():
        for other, cosine in synonyms.items():
            rows.writerow(
                [*map(spreadsheet_text, (word, other)), "" if cosine is None else f"{cosine:.4f}"]
            )
    yield content.getvalue()


_WRITERS = {"solr": _solr, "csv": _csv}
