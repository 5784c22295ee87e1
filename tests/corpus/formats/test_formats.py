import bz2
import gzip
import json
import lzma
import pickle
from xml.sax.saxutils import escape

import pytest
from backports import zstd

from distembed import InputError
from distembed.corpus.formats.wikitext import prose
from tests.corpora import read, zipped

DOCUMENTS = [
    (f"Title {n}", f"Café number {n} serves tea.\nIt shuts at {n + 1}.") for n in range(30)
]
PLAIN = "".join(f"{title}\n{body}\n" for title, body in DOCUMENTS)
LINES = [line.lower().replace(".", "").split() for line in PLAIN.splitlines()]


def page(title, body, extra="<ns>0</ns>"):
    revision = f"<revision><id>7</id><text xml:space='preserve'>{escape(body)}</text></revision>"
    return f"  <page>\n<title>{title}</title>{extra}{revision}\n  </page>\n"


FORMATS = {
    "text": PLAIN,
    "wikiextractor": "".join(
        f'<doc id="1" url="http://w.invalid/1" title="{title}">\n{title}\n\n{body}\n</doc>\n'
        for title, body in DOCUMENTS
    ),
    "jsonl": "".join(json.dumps({"id": "1", "text": f"{t}\n{b}"}) + "\n" for t, b in DOCUMENTS),
    "json": json.dumps([{"id": 1, "text": f"{t}\n{b}"} for t, b in DOCUMENTS], indent=1),
    "mediawiki": "<mediawiki><siteinfo><sitename>Wiki</sitename></siteinfo>\n"
    + "".join(page(title, body + "{{stub}}<ref>Source</ref>") for title, body in DOCUMENTS)
    + page("Talk", "Chatter", "<ns>1</ns>")
    + page("Alias", "#REDIRECT [[Title 1]]", "<ns>0</ns><redirect title='Title 1'/>")
    + "</mediawiki>\n",
}
SAVED = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2 in two streams": lambda text: b"".join(
        bz2.compress(t.encode()) for t in (text[:99], text[99:])
    ),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
    "zip": lambda text: zipped(only=text),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "lone CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("size", [101, 10**6])
@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", FORMATS)
def test_every_form_gives_the_same_tokens(tmp_path, kind, saved, size):
    (tmp_path / "corpus").write_bytes(SAVED[saved](FORMATS[kind]))
    lines, account = read(tmp_path / "corpus", tmp_path / "m", partition_size=size)
    assert lines == LINES
    assert account["documents"] == (1 if kind == "text" else len(DOCUMENTS))
    assert [(name.split(",")[0], n) for name, n in account["files"].items()] == [(kind, 1)]


def test_folders_globs_and_repeats(tmp_path):
    files = {
        "a/part[1].txt": "one",
        "a/b/two.txt": "two",
        "a/.hidden": "no",
        "a/empty": "",
        "c.txt": "three",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    names = [tmp_path / "a/part[1].txt", tmp_path / "a", tmp_path / "**/*"]
    for _ in range(2):  # The second time, the model is inside the corpus's folder.
        assert read(names, tmp_path / "a/model")[0] == [["one"], ["two"], ["three"]]


@pytest.mark.mostly_slow
@pytest.mark.parametrize("size", [50, 10**6])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"word " * 40 + "café".encode("latin-1") + b" x", "byte 203.*--encoding"),
        (gzip.compress(PLAIN.encode())[:-30], "truncated or damaged gzip"),
        (bz2.compress(PLAIN.encode())[:-30], "truncated or damaged bzip2"),
        (zstd.compress(PLAIN.encode())[:-30], "truncated or damaged zstd"),
        (b'[{"text": "a"}, {"text": ]', "Record 2 .* not valid JSON"),
        (b'{"text": "a"}\n' + b'{"text": "b", "c": ' + b"[" * 10**5, "nested too deeply"),
        (b"<?xml version='1.0'?><p>a b</p>", "XML.*--input-format text"),
        (b"\x89PNG\r\n", "corpus is an image"),
        (pickle.dumps(["a"]), "is a pickle"),
        (PLAIN.encode("utf-16-le"), "--encoding utf-16"),
        (b"%PDF-1.7 and so on", "is a PDF"),
        (b"\x01\x00\x02", "binary"),
        (b'{"text": "a"}\n{"text": \n', "near byte 14"),
        (b'{"a": "x", "b": "y"}\n', "a, b.*--text-field"),
        (FORMATS["mediawiki"][:-40].encode(), "not a whole XML page"),
        (b"... !\n", "no words"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_their_cause(tmp_path, content, message, size):
    (tmp_path / "corpus").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "corpus", tmp_path / "m", partition_size=size)


def test_a_named_encoding(tmp_path):
    (tmp_path / "corpus").write_bytes(PLAIN.encode("cp1252"))
    assert (
        read(tmp_path / "corpus", tmp_path / "m", encoding="cp1252", partition_size=64)[0] == LINES
    )


@pytest.mark.slow
def test_a_token_that_is_too_long_is_counted(tmp_path):
    (tmp_path / "corpus").write_text("a " + "x" * 10**6 + " b")
    lines, account = read(tmp_path / "corpus", tmp_path / "m", partition_size=1000)
    assert lines == [["a", "", "b"]]
    assert account["skipped"] == {"tokens that are too long": 1}


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("A {{box|a={{b|c}}}}'''bold''' [[cat|kitten]] and [[dog]]s", "A bold kitten and dogs"),
        ("x[[File:a.png|thumb|A [[cap]]tion]] y[[Category:Z]][[de:Z]]", "x y"),
        ("a<ref name=b/> c<ref>d {{e}}</ref><!-- f --> <small>g</small>&amp;", "a c g&"),
        ("a\n{| class=x\n| {{b\n|}} c\n|}\nd", "a\n\nd"),
        ("[http://wiki.invalid/x label] [[Alien: Covenant]]", "label Alien: Covenant"),
        ("an {{unclosed <ref>bracket", "an unclosed bracket"),
    ],
)
def test_wiki_markup_leaves_its_prose(markup, text):
    assert prose(markup) == text


def test_a_named_encoding_holds_even_where_utf8_would_be_valid(tmp_path):
    (tmp_path / "corpus").write_bytes("Ã¢".encode("cp1252"))
    assert read(tmp_path / "corpus", tmp_path / "m", encoding="cp1252")[0] == [["ã"]]


def test_utf16_without_a_mark_needs_its_byte_order(tmp_path):
    (tmp_path / "corpus").write_bytes(PLAIN.encode("utf-16-be"))
    with pytest.raises(InputError, match="--encoding utf-16-le or utf-16-be"):
        read(tmp_path / "corpus", tmp_path / "m", encoding="utf-16")
    assert read(tmp_path / "corpus", tmp_path / "m", encoding="utf-16-be")[0] == LINES


@pytest.mark.parametrize("order", ["le", "be"])
def test_utf32_is_never_taken_for_utf16(tmp_path, order):
    (tmp_path / "corpus").write_bytes(f"\ufeff{PLAIN}".encode(f"utf-32-{order}"))
    with pytest.raises(InputError, match="or utf-32"):
        read(tmp_path / "corpus", tmp_path / "m")
    assert read(tmp_path / "corpus", tmp_path / "m", encoding="utf-32")[0] == LINES
