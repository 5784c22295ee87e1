"""Files as people bring them."""

import csv
import functools
import gzip
import http.server
import io
import json
import threading
import unicodedata
from pathlib import Path

import dask.bag
import numpy as np
import pyarrow.parquet
import pytest
from gensim.models import KeyedVectors

import distembed
from distembed import CorpusWarning, InputError
from distembed.corpus.files.text_files import RecordLimit
from distembed.corpus.files.toml import read_toml
from distembed.store.location import Location
from tests.corpora import read

TEXTS = ["Grüße, aus Köln", "", 'he said "no; never"\nand left', "007 nan null"]
LINES = [
    ["grüße", "aus", "köln"],
    ["he", "said", "no", "never"],
    ["and", "left"],
    ["007", "nan", "null"],
]
SIZES = pytest.mark.parametrize("size", [17, 10**6])


def table(delimiter, header="text", above=""):
    out = io.StringIO()
    out.write(above)
    csv.writer(out, delimiter=delimiter).writerows([("id", header), *enumerate(TEXTS)])
    return out.getvalue()


def parquet(values):
    pyarrow.parquet.write_table(
        pyarrow.table({"n": range(len(values)), "text": values}), out := io.BytesIO()
    )
    return out.getvalue()


XML = "".join(f"<page><revision><text>{text}</text></revision></page>" for text in TEXTS)
TWINS = {
    "semicolons.csv": (table(";").encode("utf-8-sig"), {}),
    "titled.csv": (table(",", "TEXT", "Export of May,\n,\n\n").encode(), {}),
    "excel.csv": (("sep=;\n" + table(";") + ";\n;\n").encode("cp1252"), {"encoding": "cp1252"}),
    "unicode text.txt": (table("\t").encode("utf-16"), {}),
    "commas.tsv": (table(",").encode(), {}),
    "named.tsv.gz": (gzip.compress(table("\t", "Inhalt").encode()), {"text_field": "inhalt"}),
    "no mark.txt": ("\n".join(TEXTS).encode("utf-16-be"), {"encoding": "utf-16-be"}),
    "wide.txt": ("\n".join(TEXTS).encode("utf-32"), {"encoding": "utf-32"}),
    "stray nul.txt": ("\n".join(TEXTS).replace("aus ", "aus\0").encode(), {"encoding": "utf-8"}),
    "decomposed.txt": (unicodedata.normalize("NFD", "\n".join(TEXTS)).encode(), {}),
    "typeset.txt": ("\n".join(TEXTS).replace(" ", "\xa0").replace("nev", "nev\xad").encode(), {}),
    "joined.jsonl": (
        b"\n\n".join(json.dumps({"Text": t or None}).encode("utf-8-sig") for t in TEXTS),
        {},
    ),
    "nested.jsonl": (
        "\n".join(json.dumps({"m": {"body": 1}, "text": t}) for t in TEXTS).encode(),
        {},
    ),
    "tokens.jsonl": ("\n".join(json.dumps({"words": line}) for line in LINES).encode(), {}),
    "pretty.json": ("".join(json.dumps({"text": t}, indent=2) for t in TEXTS).encode(), {}),
    "latin.xml": (
        f"<?xml version='1.0' encoding='ISO-8859-1'?><mediawiki>{XML}</mediawiki>".encode(
            "latin-1"
        ),
        {},
    ),
    "nulls": (parquet([text or None for text in TEXTS]), {}),
    "tokens.parquet": (parquet(LINES), {}),
}


@SIZES
@pytest.mark.parametrize("name", TWINS)
def test_a_file_gives_what_its_clean_twin_gives(tmp_path, name, size):
    content, options = TWINS[name]
    (tmp_path / name).write_bytes(content)
    lines, account = read(tmp_path / name, tmp_path / "m", partition_size=size, **options)
    assert (lines, account["skipped"]) == (LINES, {})


@SIZES
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("name", "content", "skipped"),
    [
        ("a.txt", b"one caf\xe9s two\n\xff\xfethree\nthree", {"words with invalid bytes": 2}),
        (
            "a.jsonl",
            b'{"text": "one \xe9t\xe9 two"}\n{"text\n[1]\n{"x": 1}\n{"text": "three"}',
            {"broken records": 3, "words with invalid bytes": 1},
        ),
        ("a.json", b'[{"text": "one two"}, {"text": 7}, {"text": "three"}]', {"broken records": 1}),
        ("a.csv", b"n,text\n1,one two\n2,a,b\n3,three\n", {"broken records": 1}),
        (
            "a.xml",
            b"<page><title>one two</title><revision><text/></revision></page><page><title>cut"
            b"<page><title>three</title><revision><text/></revision></page>",
            {"broken records": 1},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_bytes_and_records_are_refused_or_else_counted(
    tmp_path, name, content, skipped, pack, size
):
    (tmp_path / name).write_bytes(pack(content))
    with pytest.raises(InputError, match=f"{name}.*--skip-bad"):
        read(tmp_path / name, tmp_path / "m", partition_size=size)
    with pytest.warns(CorpusWarning, match="Skipped"):
        lines, account = read(tmp_path / name, tmp_path / "m", partition_size=size, skip_bad=True)
    assert (lines, account["skipped"]) == ([["one", "two"], ["three"]], skipped)


def test_a_skipped_record_keeps_its_row_in_embed(model, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "the"}\n{"te\n{"text": "barak"}\n')
    with pytest.warns(distembed.EmptySentenceWarning), pytest.warns(CorpusWarning):
        distembed.embed(model, tmp_path / "in.jsonl", tmp_path / "o.npy", skip_bad=True)
    assert np.array_equal(np.load(tmp_path / "o.npy")[::2], model.embed(["the", "barak"]))


@pytest.mark.filterwarnings("ignore::distembed.CorpusWarning")
def test_inspect_and_the_account_name_what_is_in_a_folder(cli, text, tmp_path):
    files = {
        "a.txt": text.encode(),
        "b.txt": b"More \x1b[2J.",
        "c.pdf": b"%PDF-1.7",
        "d.csv": table(",").encode(),
    }
    (folder := tmp_path / "[draft] texts").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    status, output, errors = cli("inspect", folder / "*", "--lines", 1)
    assert (status, "c.pdf is a PDF" in errors) == (2, True)
    assert "a.txt and 1 more: text, utf-8" in output
    assert "d.csv: csv, utf-8, field 'text'; 0.0 MB\n  grüße aus köln\n" in output
    _, _, errors = cli("build", folder, "-o", tmp_path / "m", "--dim", 2, "--skip-bad")
    account = (
        f"Read 1 file (csv, utf-8), 2 files (text, utf-8), 6 documents, {len(text.split()) + 14:,} "
        "tokens. Skipped files that are not text: 1."
    )
    assert account in errors
    assert account in cli("info", tmp_path / "m")[1]


@pytest.mark.parametrize("words", ["我们 今天 去 图书馆 看书", "วันนี้ อากาศ ดี มาก เรา ไป เที่ยว"])
def test_text_without_spaces_gets_a_warning_only_if_it_is_not_segmented(tmp_path, recwarn, words):
    (tmp_path / "spaced").write_text(words, encoding="utf-8")
    (tmp_path / "joined").write_text(words.replace(" ", ""), encoding="utf-8")
    assert read(tmp_path / "spaced", tmp_path / "m")[0] == [words.split()]
    assert read(tmp_path / "joined", tmp_path / "m", tokeniser=lambda _: words.split())[0] == [
        words.split()
    ]
    assert len(read(tmp_path / "joined", tmp_path / "m")[0][0]) >= 5
    assert not recwarn
    with pytest.warns(CorpusWarning, match="the default --tokeniser"):
        read(tmp_path / "joined", tmp_path / "m", tokeniser="whitespace")


def test_equivalent_spellings_are_one_word_in_the_corpus_and_in_queries(tmp_path):
    text = "हिन्दी भाषा İstanbul Straße café cafe\u0301 don’t don't می\u200cخواهم\n"
    (tmp_path / "text").write_text(text * 5, encoding="utf-8")
    model = distembed.build(tmp_path / "text", tmp_path / "m", dim=2, subsample=0)
    counts = {
        word: int(model.counts[model.index(word)])
        for word in ["हिन्दी", "İSTANBUL", "Straße", "CAFE\u0301", "don", "می\u200cخواهم"]
    }
    assert (len(model), list(counts.values())) == (8, [5, 5, 5, 10, 10, 5])


@pytest.mark.slow
@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary", "glove"])
def test_odd_tokens_are_ordinary_words(tmp_path, format):
    words = ["007", "</s>", "<unk>", "nan", "null"]
    lines = np.random.default_rng(0).choice(words, (99, 3)).tolist()
    model = distembed.build(dask.bag.from_sequence(lines), tmp_path / "m", dim=2, subsample=0)
    model.export(tmp_path / "out", format)
    keyed = KeyedVectors.load_word2vec_format(
        tmp_path / "out", binary="binary" in format, no_header=format == "glove"
    )
    assert sorted(keyed.index_to_key) == words
    assert distembed.import_vectors(tmp_path / "out", tmp_path / "back").words == model.words


def test_many_words_that_occur_once_are_counted_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr("distembed.corpus.word_counts.BYTES_PER_SPELLING", 20_000)
    (tmp_path / "text").write_text("".join(f"a{n % 3} x{n} b{n % 2} " for n in range(60_000)))
    model = distembed.build(
        tmp_path / "text", tmp_path / "m", dim=1, partition_size=30_000, subsample=0
    )
    assert model.counts.tolist() == [30_000] * 2 + [20_000] * 3
    assert model.internal.stages["vocabulary"].record["distinct"] == 60_005


def test_counts_beyond_32_bits_are_exact(tmp_path):
    (tmp_path / "text").write_text("a " * 200_001 + "\nb a b a b a b a b c")
    options = {"window": 1000, "subsample": 0, "directional": 0, "partition_size": 50_000}
    model = distembed.build(tmp_path / "text", tmp_path / "m", dim=1, **options)
    pairs = sum(2 * (200_001 - gap) * (1001 - gap) for gap in range(1, 1001))
    pairs += sum(2 * (4 - step) * (1001 - 2 * step) for step in (1, 2, 3))
    assert model.cooccurrence[0, 0].compute() == pairs > 2**37


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b"x" * 9000),
        ("a.gz", gzip.compress(b"x" * 10**7)),
        ("a.jsonl", b'{"text": "' + b"x " * 9000),
        ("a.json", b'[{"text": "' + b"x " * 10**6),
        ("a.csv", b'n,text\n1,"' + b"x\n" * 10**6),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch, name, content):
    monkeypatch.setattr("distembed.corpus.tokenisation.record_limit", lambda *_: RecordLimit(5000))
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="over 0.00477 MiB|well-quoted"):
        read(tmp_path / name, tmp_path / "m", partition_size=1000)


def test_xml_entities_are_not_expanded(tmp_path):
    prologue = '<?xml version="1.0"?><!DOCTYPE m [<!ENTITY a "ha ha"><!ENTITY b "&a; &a;">]>'
    (tmp_path / "a.xml").write_text(
        f"{prologue}<mediawiki>{XML.replace('aus', '&b;')}</mediawiki>", "utf-8"
    )
    with pytest.raises(InputError, match="undefined entity"):
        read(tmp_path / "a.xml", tmp_path / "m")


@pytest.mark.slow
def test_urls_are_read_and_their_credentials_kept_out(cli, text, tmp_path, model):
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "b.parquet").write_bytes(parquet(text.splitlines()))
    (tmp_path / "c.txt").write_text(text, encoding="utf-8")

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        said = ""
        for name, status in (("a.gz", 0), ("b.parquet", 0), ("c.txt", 0), ("missing", 2)):
            url = f"http://me:hunter2@127.0.0.1:{server.server_port}/{name}?token=hunter2"
            result = cli(
                "build", url, "-o", tmp_path / "m", "--dim", 12, "--partition-size", "50kB"
            )
            assert result[0] == status, result
            assert np.array_equal(distembed.load(tmp_path / "m").vectors, model.vectors)
            said += result[1] + result[2] + "".join(cli("inspect", url, "--json")[1:])
        server.shutdown()
    root = Location.of(tmp_path / "m")
    assert b"hunter2" not in b"".join(
        [said.encode(), *((root / name).read() for name in root.files())]
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_configuration_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "c.toml").write_bytes('corpus = "Köln"\r\n\r\n[build]\r\ndim = 3'.encode(encoding))
    if encoding == "cp1252":
        with pytest.raises(InputError, match="at byte 11. Save it as UTF-8"):
            read_toml(Location.of(tmp_path / "c.toml"))
    else:
        assert read_toml(Location.of(tmp_path / "c.toml")) == {
            "corpus": "Köln",
            "build": {"dim": 3},
        }


def test_the_real_samples(data, tmp_path):
    latin = data / "formats/gutenberg_22367_verwandlung_latin1.txt"
    with pytest.raises(InputError, match="at byte 818.*--encoding"):
        read(latin, tmp_path)
    assert "träumen" in {
        word for line in read(latin, tmp_path, encoding="latin-1")[0] for word in line
    }

    samples = sorted(filter(Path.is_file, (data / "formats").iterdir()))
    samples.remove(latin)
    lines, account = read(samples, tmp_path, unit="paragraph")
    words = {word for line in lines for word in line}
    assert "träumen" in words
    assert not any("ã¤" in word for word in words)
    assert sum(account["files"].values()) == len(samples)
