import shutil
from contextlib import contextmanager

import dask.bag
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import distembed
from distembed.model.similarity import similarity_among

MARKUP = [
    "<b>bold</b>",
    "</script><script>alert(1)</script>",
    "<img/src=x/onerror=alert(2)>",
    "%{x}&amp;",
]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=path, args=[no_names])


@contextmanager
def opened(browser, path):
    """Yield the drawn page, and fail on any request, error or dialog."""
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.goto(path.as_uri())
    expect(page.locator("#listed li").first).to_be_visible()
    assert page.locator(".chart .scatterlayer .trace, .chart .barlayer .trace").count() > 0
    assert page.locator(".chart:not(.js-plotly-plot)").count() == 0
    yield page
    page.context.close()
    assert faults == []


@pytest.mark.slow
def test_the_map_is_searchable_and_markup_stays_text(cli, browser, text, tmp_path):
    for word, markup in zip(["barak", "baral", "celak", "celal"], MARKUP, strict=True):
        text = text.replace(f" {word} ", f" {markup} ")
    place, pairs = tmp_path / "<i>m", tmp_path / "<u>pairs&amp;.tsv"
    model = distembed.build(dask.bag.from_sequence([text]), place, dim=8, tokeniser="whitespace")
    pairs.write_text(
        "".join(f"{MARKUP[0]}\t{w}\t{n}\n" for n, w in enumerate([*MARKUP[1:], "nothing"]))
    )
    (tmp_path / "analogies").write_text(f": {MARKUP[0]}\nthe of and in\n")
    words = [flag for word in MARKUP for flag in ("-w", word)]
    command = [
        "report",
        place,
        "-o",
        tmp_path / "r.html",
        "-b",
        pairs,
        "-b",
        tmp_path / "analogies",
    ]
    assert cli(*command, *words, "--sentence", " ".join(MARKUP))[0] == 0
    with opened(browser, tmp_path / "r.html") as page:
        expect(page.locator("h1")).to_have_text("<i>m")
        expect(page.locator("#Benchmarks")).to_contain_text("<u>pairs&amp;.tsv")
        expect(page.locator("#Benchmarks")).to_contain_text("3 of 4 (75%)")
        assert page.locator("#Centring .textpoint").all_text_contents() == MARKUP * 2
        assert sorted(page.locator("#Sentences .textpoint").all_text_contents()) == sorted(MARKUP)
        for word in MARKUP:
            page.fill("#search", word)
            expect(page.locator("#listed span")).to_have_text(
                [w for w, _ in model.most_similar(word)]
            )
            expect(page.locator("#map .textpoint").first).to_have_text(word)
        page.locator("#listed button").first.click()
        expect(page.locator("#search")).to_have_value(model.most_similar(MARKUP[-1])[0][0])
        page.fill("#search", "no such word")
        expect(page.locator("#found")).to_contain_text("No word")
        assert page.locator("main img, main b, main u, h1 i").count() == 0


@pytest.mark.slow
def test_a_collection_of_rce_models_and_its_slim_copy(browser, corpus, text, tmp_path):
    (tmp_path / "pairs").write_text(
        "".join(f"{line} a b\tthe of and\t{n}\n" for n, line in enumerate(text.splitlines()[:9])),
        "utf-8",
    )
    for seed in (0, 1):
        options = f"[rce]\ndim = 4\nepochs = 2\nseed = {seed}"
        (tmp_path / "c.toml").write_text(f"corpus = '{corpus}'\noutput = 'c'\n{options}")
        distembed.rebuild(tmp_path / "c.toml")
    shared = {"Training", "Hierarchy", "Norm by level", "Frequency curve", "Time", "pairs"}
    for model, own in (
        (tmp_path / "c", {"Drift", "Norms"}),
        (distembed.slim(tmp_path / "c", tmp_path / "s"), set()),
    ):
        distembed.write_report(model, tmp_path / "r.html", benchmarks=tmp_path / "pairs")
        with opened(browser, tmp_path / "r.html") as page:
            assert (
                set(page.locator("h3").all_text_contents()) & (shared | {"Drift", "Norms"})
                == shared | own
            )


@pytest.mark.slow
def test_a_tiny_imported_model(browser, tmp_path):
    (tmp_path / "glove.txt").write_text("a 1\nb -2\n")
    distembed.write_report(
        distembed.import_vectors(tmp_path / "glove.txt", tmp_path / "m"), tmp_path / "r.html"
    )
    with opened(browser, tmp_path / "r.html") as page:
        assert page.locator("h2").all_text_contents() == ["Map", "Corpus", "Stages"]


@pytest.mark.parametrize("options", [{}, {"similarity": "stored", "measure": "euclidean"}])
def test_the_drawn_similarities_are_the_models(corpus, tmp_path, options):
    model, rows = distembed.build(corpus, tmp_path, dim=2, **options), np.array([40, 3, 200])
    for found, centred in zip(
        similarity_among(model.internal.stages, rows), (False, True), strict=True
    ):
        np.testing.assert_allclose(
            found, model.similarity(centred=centred).compute()[np.ix_(rows, rows)], atol=1e-5
        )


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["-o", "notes.txt"], "ends in .html"), (["-w", "the", "-w", "zzz"], "'zzz' is unknown")],
)
def test_a_bad_request_writes_nothing(cli, model_path, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    status, _, errors = cli("report", model_path, *flags)
    assert (status, message in errors, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.slow
def test_a_notebook_shows_a_summary_with_words_as_text(tmp_path):
    lines = np.random.default_rng(0).choice(MARKUP, (99, 3)).tolist()
    shown = distembed.build(
        dask.bag.from_sequence(lines), tmp_path, dim=2, subsample=0
    )._repr_html_()
    assert "4 words, 2 dimensions" in shown
    assert "&lt;b&gt;bold" in shown
    assert "<script" not in shown
