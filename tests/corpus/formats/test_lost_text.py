"""Pages, JSON, dumps and archives neither lose text nor gain any."""

import gzip
import json
from collections import Counter
from xml.sax.saxutils import escape

import pytest

from distembed import InputError
from distembed.corpus.formats.html_page import visible_text
from tests.corpora import read, tarred, zipped

ARTICLE = "the heron wades in the river"
MENU = '<a href="/">Home</a> <a href="/about">About</a>'
NAVIGATION = "lines of navigation in pages"


@pytest.mark.parametrize(
    "opening",
    [
        '<div class="page has-navbar-fixed-top">',
        '<div class="container navbar-offset">',
        '<div class="site has-navigation">',
        '<div class="main no-navbar">',
        '<div class="navbar">',
        '<div role="navigation">',
        "<nav>",
        "<form>",
        "<header>",
        "<svg/><script/>",
        "<div hidden>",
        '<template shadowrootmode="open">',
        "<font>" * 5000,
    ],
    ids=lambda opening: opening[:40],
)
def test_a_wrapped_page_is_read(tmp_path, opening):
    (tmp_path / "a.html").write_text(f"<title>Birds</title><body>{opening}<p>{ARTICLE}</p>")
    lines, account = read(tmp_path / "a.html", tmp_path / "m")
    assert (lines, account["skipped"]) == ([["birds"], ARTICLE.split()], {})


@pytest.mark.parametrize(
    ("page", "text", "left_out"),
    [
        (f"<nav><h3>Menu</h3>{MENU}</nav><p>otter", "otter", 2),
        (f'<div class="top navbar">{MENU}</div>otter', "otter", 1),
        (f"<h1>Birds</h1><nav>{MENU}<p>{ARTICLE}", f"Birds\n{ARTICLE}", 1),
        (f"<h1>Birds</h1><nav>{MENU}<main>otter", "Birds\notter", 1),
        (f"<h1>Birds</h1><select><option>all<p>{ARTICLE}", f"Birds\nall\n{ARTICLE}", 0),
        ("<noscript>Please enable JavaScript.</noscript>otter", "otter", 1),
        (f"<body><noscript>{f'<p>{ARTICLE}' * 9}</noscript>", "\n".join([ARTICLE] * 9), 0),
        ("an <iframe><p>No frames</p></iframe><script>a</script> otter", "an otter", 0),
        ("<ruby>川<rp>(</rp><rt>かわ</rt><rp>)</rp></ruby>です", "川です", 0),
        ("<a>heron</a><a>otter</a><b>s</b>", "heron otters", 0),
        ("<pre>a\nb</pre>c\nd", "a\nb\nc d", 0),
    ],
)
def test_only_menus_are_left_out_and_they_are_counted(page, text, left_out):
    tally = Counter()
    assert visible_text(page, tally) == text
    assert tally[f"skipped: {NAVIGATION}"] == left_out


@pytest.mark.parametrize("count", [2, 3000])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_wrapped_array_reads_as_the_bare_one(tmp_path, count, indent):
    odd = {"id": 2**64, "low": -float("inf"), "score": float("nan"), "note": "\ud800\t"}
    rows = [odd | {"text": f"heron {number}"} for number in range(count)]
    expected = [["heron", str(number)] for number in range(count)]
    for value in (rows, {"data": rows}, {"sum": odd, "item": {"a.b": rows}, "tags": [odd]}):
        content = json.dumps(value, indent=indent).replace("\\t", "\t")
        (tmp_path / "c.json").write_text(content)
        lines, account = read(tmp_path / "c.json", tmp_path / "m")
        assert (lines, account["documents"]) == (expected, count)


def test_a_second_array_far_into_the_file_is_not_lost_in_silence(tmp_path):
    splits = {"train": [{"text": ARTICLE}] * 3000, "test": [{"text": "otter"}]}
    (tmp_path / "c.json").write_text(json.dumps(splits))
    with pytest.raises(InputError, match="train.text, test.text. Name one with --text-field"):
        read(tmp_path / "c.json", tmp_path / "m")
    assert read(tmp_path / "c.json", tmp_path / "m", text_field="test.text")[0] == [["otter"]]
    assert len(read(tmp_path / "c.json", tmp_path / "m", text_field="train.text")[0]) == 3000


def test_a_later_object_without_the_array_is_counted(tmp_path):
    objects = [{"data": [{"text": ARTICLE}] * 3000}, {"text": "otter"}]
    (tmp_path / "c.json").write_text("\n".join(json.dumps(value, indent=1) for value in objects))
    _, account = read(tmp_path / "c.json", tmp_path / "m", skip_bad=True)
    assert account["skipped"] == {"broken records": 1}


NAMESPACES = {1: "Diskussion", 6: "Datei", 12: "Hilfe", 14: "Kategorie"}
WIKITEXT = {
    "a [[wikt:river|river]] [[wikt:bank]] [[w:de:Fluss|stream]]": "a river bank stream",
    "[[3:10 to Yuma]] [[Re:Zero]] [[CSI: Miami]]": "3 10 to yuma re zero csi miami",
    "a [[Kategorie: Fluss]] [[ kategorie :Fluss|key]] [[Category:River]] [[zh-yue:河]]": "a",
    "a [[Datei: b c.jpg|mini|A [[caption]]]] [[Bild:d.png|thumb|Another]]": "a",
    "[[Hilfe:Links|help]] [[:Kategorie:Fluss|rivers]] [[:en:Heron|heron]]": "help rivers heron",
    "!Kung people": "kung people",
    "[[a|b|c]] [[otter]]s": "b c otters",
    "north{{ndash}}south<ref>a</ref>east[[Datei:a.png]]west": "north south east west",
    "{{lang|fr|le [[Héron|héron]]|italic=no}} {{nowrap|1=a b}} {{convert|5|km|mi}}": (
        "le héron a b 5 km"
    ),
    "if x<y and y>z <span class=a>b</span><div>c</div>d": "if x y and y z b c d",
    "<nowiki>{{a}} [[b|c]]</nowiki> d<ref name=e / > f<ref>g</ref>": "a b c d f",
    "a __KEIN_INHALTSVERZEICHNIS__\n{{s-start}}\n|- style=b\n| c\n|}": "a",
    "see http://a.example/<br>more [mailto:a@a.example mail]": "see more mail",
    "-{zh-hans:河流;zh-hant:江}- -{H|zh-cn:a;zh-tw:b}-": "河流",
}


def dump(*pages):
    listed = "".join(
        f'<namespace key="{key}" case="first-letter">{name}</namespace>'
        for key, name in NAMESPACES.items()
    )
    siteinfo = f'<siteinfo><namespaces><namespace key="0" />{listed}</namespaces></siteinfo>'
    return f"<mediawiki>{siteinfo}{''.join(pages)}</mediawiki>"


def page(markup, title="", model="wikitext"):
    revision = f"<revision><model>{model}</model><text>{escape(markup)}</text></revision>"
    return f"<page><title>{title}</title>{revision}</page>\n"


@pytest.mark.parametrize("size", [200, 10**6])
def test_a_dump_gives_the_words_that_its_wiki_shows(tmp_path, size):
    (tmp_path / "c.xml").write_text(dump(*map(page, WIKITEXT)), "utf-8")
    lines, _ = read(tmp_path / "c.xml", tmp_path / "m", partition_size=size)
    assert [" ".join(line) for line in lines] == list(WIKITEXT.values())


def test_pages_that_are_not_articles_are_counted(tmp_path):
    pages = [
        page("film", "Alien: Covenant"),
        page("chatter", "Diskussion:Fluss"),
        page("#REDIRECT [[Fluss]]", "Strom"),
        page('{"type": "item"}', "Q1", "wikibase-item"),
    ]
    (tmp_path / "c.xml").write_text(dump(*pages))
    lines, account = read(tmp_path / "c.xml", tmp_path / "m")
    assert lines == [["alien", "covenant"], ["film"]]
    assert account["skipped"] == {"redirects and pages that are not articles": 3}


TEXT_NAMES = ["notice_101.txt", "license_plates.txt", "citation-7", "readme_2.md", "copying.txt"]
PAPERWORK_NAMES = ["README.md", "README_zh.md", "LICENSE-APACHE-2.0", "NOTICE", "CITATION.cff"]


@pytest.mark.parametrize("container", ["c.tar", "c.zip", "folder"])
def test_a_name_that_only_starts_like_paperwork_is_read(tmp_path, container):
    files = dict.fromkeys(TEXT_NAMES, "heron") | dict.fromkeys(PAPERWORK_NAMES, "terms")
    files["notice.jsonl"] = '{"text": "heron"}'
    corpus = tmp_path / container
    if container == "folder":
        corpus.mkdir()
        for name, text in files.items():
            (corpus / name).write_text(text)
    else:
        corpus.write_bytes(tarred(files) if container == "c.tar" else zipped(**files))
    lines, account = read(corpus, tmp_path / "m")
    assert (lines, account["skipped"]) == ([["heron"]] * 6, {"cards, licences and metadata": 5})


def test_documents_that_start_with_an_underscore_are_read(tmp_path):
    documents = ["__main__.html", "_index.md", "_notes.txt", "_posts/first.md"]
    records = ["_SUCCESS", "_committed_1", "_temporary/0/a.txt", "_sources/_index.rst.txt"]
    files = {name: f"text {number}".encode() for number, name in enumerate(documents)}
    files |= dict.fromkeys(records, b"bookkeeping")
    for name, content in files.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_bytes(content)
    (tmp_path / "site.zip").write_bytes(zipped(**files))
    for corpus in ("site", "site.zip"):
        lines, account = read(tmp_path / corpus, tmp_path / "m")
        assert lines == [["text", str(number)] for number in range(4)]
        assert account["skipped"] == {"files and folders that start with _": 4}


@pytest.mark.parametrize("partition_size", [100, 100_000])
def test_the_remedy_for_a_stray_xml_file_works(tmp_path, partition_size):
    (tmp_path / "manual").mkdir()
    (tmp_path / "manual/a.rst").write_text(ARTICLE)
    (tmp_path / "manual/book.devhelp").write_text('<?xml version="1.0"?>' + "<sub/>" * 99)
    (tmp_path / "manual/figure.svg.gz").write_bytes(gzip.compress(b'<?xml version="1.0"?><svg/>'))
    with pytest.raises(InputError, match="book.devhelp is XML.*pass --skip-bad"):
        read(tmp_path / "manual", tmp_path / "m", partition_size=partition_size)
    lines, account = read(
        tmp_path / "manual", tmp_path / "m", partition_size=partition_size, skip_bad=True
    )
    assert lines == [ARTICLE.split()]
    assert account["skipped"] == {"files that are not text": 1, "images": 1}


@pytest.mark.parametrize(
    ("kind", "is_prose"),
    [("text/asciidoc", True), ("text/markdown", True), ("text/calendar", False), ("a/b", False)],
)
def test_a_message_is_read_or_else_counted(tmp_path, kind, is_prose):
    message = f"From: a@example.org\nSubject: Birds\nContent-type: {kind}\n\n{ARTICLE}\n"
    (tmp_path / "a.txt").write_text(message)
    (tmp_path / "b.txt").write_text("other text")
    lines, account = read([tmp_path / "a.txt", tmp_path / "b.txt"], tmp_path / "m")
    assert (ARTICLE.split() in lines) == is_prose
    assert account["skipped"] == ({} if is_prose else {"messages without a body of text": 1})
