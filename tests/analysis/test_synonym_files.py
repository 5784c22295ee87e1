import csv
import re

import numpy as np
import pytest
from gensim.models import KeyedVectors

import distembed

PAIRS = [("a,b", "c d"), ("#x", "y=>z"), ("back\\", "=sum(a)"), ("hot", "cold"), ("1990", "1991")]


def lucene(text):
    """Parse by the rules of Lucene's SolrSynonymParser."""

    def split(line, separator):
        parts, at = [""], 0
        while at < len(line):
            step = len(separator) if line.startswith(separator, at) else 1 + (line[at] == "\\")
            parts += (
                [""] if line.startswith(separator, at) else [parts.pop() + line[at : at + step]]
            )
            at += step
        return [part for part in parts if part]

    def terms(side):
        return [re.sub(r"\\(.)", r"\1", term).strip() for term in split(side, ",")]

    rules = (split(line, "=>") for line in text.splitlines() if line and line[0] != "#")
    return {word: terms(right) for left, right in rules for word in terms(left)}


@pytest.fixture
def paired(tmp_path):
    keyed = KeyedVectors(5)
    keyed.add_vectors([word for pair in PAIRS for word in pair], np.repeat(np.eye(5), 2, axis=0))
    return distembed.import_vectors(keyed, tmp_path / "model")


def test_awkward_words_survive_solrs_parser_and_a_spreadsheet(cli, paired, tmp_path):
    for name in ("s.txt", "s.csv"):
        assert cli("thesaurus", paired._root.url, "-o", tmp_path / name)[0] == 0
    expected = {a: [a, b] for pair in PAIRS[:-1] for a, b in (pair, pair[::-1])}
    assert lucene((tmp_path / "s.txt").read_text()) == expected
    rows = list(csv.reader((tmp_path / "s.csv").read_text().splitlines()))
    assert ["'=sum(a)", "back\\", "1.0000"] in rows


def test_keeping_case_does_not_make_years_synonyms(paired, tmp_path):
    cased = distembed.import_vectors(paired.to_gensim(), keep_case=True)
    distembed.thesaurus(cased, tmp_path / "s.txt")
    assert {"hot", "1990"} & set(lucene((tmp_path / "s.txt").read_text())) == {"hot"}


def test_lists_overrule_the_model(paired, tmp_path):
    def words(model=paired, **lists):
        distembed.thesaurus(model, tmp_path / "s.txt", **lists)
        return set(lucene((tmp_path / "s.txt").read_text()))

    assert words(antonyms=[("cold", "hot")], deny=[("#x",), ("c d", "a,b")]) == {
        "back\\",
        "=sum(a)",
    }
    assert words(allow=[("hot",), ("TV", "telly")]) == {"hot", "cold", "tv", "telly"}
    guided = distembed.guide(paired, tmp_path / "guided", antonyms=[("hot", "cold")])
    assert words(distembed.slim(guided)) == words() - {"hot", "cold"}


def test_pairs_are_mutual_neighbours_above_the_threshold(model, tmp_path):
    distembed.thesaurus(model, tmp_path / "s.txt", top=3, threshold=0.9)
    near = {w: {o for o, c in model.most_similar(w, topn=3) if c >= 0.9} for w in model}
    mutual = {w: {w} | {o for o in near[w] if w in near[o]} for w in model}
    found = lucene((tmp_path / "s.txt").read_text("utf-8"))
    assert found
    assert {w: set(own) for w, own in found.items()} == {
        w: o for w, o in mutual.items() if len(o) > 1
    }
