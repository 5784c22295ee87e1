import json
import re

import pytest

import distembed

EXCHANGE = {"barel": "celel", "celel": "barel", "gulak": "gulag"}


def exchanged(text):
    return re.sub(r"\w+", lambda word: EXCHANGE.get(word[0], word[0]), text)


@pytest.mark.parametrize("dim", [12, 16])
def test_exchanged_words_stand_out_from_another_seed(cli, model_path, text, tmp_path, dim):
    (tmp_path / "new.txt").write_text(exchanged(text), "utf-8")
    distembed.build(tmp_path / "new.txt", tmp_path / "new", dim=dim, seed=1)
    found = json.loads(cli("diff", model_path, tmp_path / "new", "--json")[1])
    assert {own["word"] for own in found["changed"][:5]} > {"barel", "celel"}
    assert (found["new_words"], found["lost_words"]) == (["gulag"], ["gulak"])
    assert "Lost words (1): gulak" in cli("diff", model_path, tmp_path / "new")[1]


def test_a_model_does_not_differ_from_itself(model):
    found = distembed.diff(model, model)
    assert (found["flagged"], found["drift"]) == ([], pytest.approx(0, abs=1e-6))


def test_a_rebuild_gates_on_change_and_the_report_shows_it(text, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text('corpus = "t.txt"\noutput = "out"\ndim = 12\n[release]\nmax_changed = 0.001')
    (tmp_path / "t.txt").write_text(text, "utf-8")
    distembed.rebuild(config)
    (tmp_path / "t.txt").write_text(exchanged(text), "utf-8")
    with pytest.raises(distembed.GateError, match="changed their meaning"):
        distembed.rebuild(config)
    distembed.write_report(tmp_path / "out/releases/2", tmp_path / "r.html")
    assert re.search(
        r"(?s)Changed meaning.*?<td[^>]*>(bar|cel)el<", (tmp_path / "r.html").read_text("utf-8")
    )
