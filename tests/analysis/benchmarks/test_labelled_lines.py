"""fastText's labelled lines as a benchmark."""

import pytest

import distembed
from tests.corpora import STEMS


def test_labelled_lines_score_as_the_same_table(model, text, tmp_path):
    lines = [line for line in text.splitlines()[:80] if len(line) > 60]
    rows = [(line, next(stem for stem in STEMS if stem in line)) for line in lines]
    table = tmp_path / "table.csv"
    table.write_text("text,label\n" + "".join(f'"{a}",{b}\n' for a, b in rows), "utf-8")
    labelled = tmp_path / "train.txt"
    labelled.write_text("".join(f"__label__{b} {a}\n\n" for a, b in rows), "utf-8")
    expected = distembed.evaluate(model, table, train=table)
    assert distembed.evaluate(model, labelled, train=labelled) == expected | {"file": str(labelled)}


@pytest.mark.parametrize(
    ("line", "cause"), [("__label__a __label__b barak", "several labels"), ("barak", "no label")]
)
def test_each_line_needs_one_label(model, tmp_path, line, cause):
    (tmp_path / "train.txt").write_text(f"__label__a barak\n{line}\n")
    with pytest.raises(distembed.InputError, match=f"Line 2 .* has {cause}"):
        distembed.evaluate(model, tmp_path / "train.txt")
