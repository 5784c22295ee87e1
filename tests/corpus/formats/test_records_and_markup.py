import gzip
import json
import tracemalloc

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

import distembed
from tests.corpora import read

FIRST, SECOND = "The héron sees 2", "an otter"
LINES = [["the", "héron", "sees", "2"], ["an", "otter"]]
WRITERS = {
    "c.jsonl": lambda rows, path: path.write_text("\n".join(map(json.dumps, rows))),
    "c.json": lambda rows, path: path.write_text(json.dumps(rows, indent=1)),
    "line.json": lambda rows, path: path.write_text(json.dumps(rows)),
    "c.parquet": lambda rows, path: pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(rows), path
    ),
    "c.arrow": lambda rows, path: pyarrow.feather.write_feather(
        pyarrow.Table.from_pylist(rows), path
    ),
}
CHAT = [{"id": 1, "messages": [{"role": "user", "content": own} for own in (FIRST, SECOND)]}]
RECORDS = [
    (CHAT, None, LINES),
    (CHAT, "messages", LINES),
    (CHAT, "messages.content", LINES),
    (CHAT, "messages.1.content", LINES[1:]),
    (
        [{"n": 0, "data": own and {"Text": own, "by": "me"}} for own in (FIRST, None, SECOND)],
        "data.text",
        LINES,
    ),
    ([{"a.b": own, "c": "d"} for own in (FIRST, SECOND)], "a.b", LINES),
    ([{"tokens": own.split(), "tags": [0]} for own in (FIRST, SECOND)], None, LINES),
    ([{"text": [FIRST.split(), SECOND.split()]}], None, LINES),
    ([{"walk": [5, 17]}, {"walk": []}, {"walk": [17]}], None, [["5", "17"], ["17"]]),
]


def web_record(kind, body, content_type="text/plain"):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: http://a.example/\r\n"
    head += f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body + b"\r\n\r\n"


def response(status, content_type, body):
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {content_type}\r\n\r\n"
    return web_record("response", head.encode() + body, "application/http; msgtype=response")


PAGE = (
    "<!DOCTYPE html><head><style>p {}</style><script>if (a<b) x</script></head>\n"
    "<nav><a>Home</a></nav>"
    '<p class="x">The <b>h</b>&eacute;ron\nsees&nbsp;2<!-- no --><table><tr><td>an<td>otter</table>'
)
CRAWL = [
    web_record("warcinfo", b"software: x"),
    response(200, "image/png", b"\x89PNG\0\0\1"),
    response(404, "text/html", b"<p>gone"),
    response(200, "text/html; charset=iso-8859-1", f"<p>{FIRST}".encode("latin-1")),
    web_record("conversion", SECOND.encode()),
]
TREEBANK = "".join(
    "# text = x\n" + "".join(f"{n}\t{w}\tl\tX\t_\t_\t0\troot\t_\t_\n" for n, w in words) + "\n"
    for words in (
        enumerate(FIRST.split(), 1),
        [("1-2", "anotter"), (1, "an"), (2, "otter"), ("2.1", "x")],
    )
)
CUE = "00:00:01.000 --> 00:00:02.500"
MARKED_UP = {
    "page.html": PAGE,
    "page": PAGE,
    "c.conllu": TREEBANK,
    "treebank.txt": TREEBANK,
    "film.srt": f"1\n{CUE}\n<i>The héron</i>\nsees 2\n\n2\n{CUE}\n{{\\an8}}an otter\n".replace(
        ".", ","
    ),
    "film.vtt": f"WEBVTT\n\n{CUE} line:0\n<v Al>{FIRST}\n\nNOTE no\n\nend\n{CUE}\n"
    "an&nbsp;<00:00:02.000>otter\n",
    "wiki_00": '<doc id="1" title="x">\nThe héron sees &lt; 2\nan &amp; otter\n</doc>\n',
    "cran.all": f".I 1\n.T\nThe héron\n.A\nme\n.W\nsees 2\n.I 2\n.W\n{SECOND}\n",
    "strings.json": json.dumps([FIRST, SECOND], indent=1),
    "lists.json": json.dumps([FIRST.split(), SECOND.split()]),
    "lists.jsonl": f"{json.dumps(FIRST.split())}\n\n{json.dumps(SECOND.split())}\n",
    "wrapped.json": json.dumps({"v": 1, "data": [{"text": FIRST}, {"text": SECOND}]}, indent=1),
}
SAVED = {
    "plain": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with CR": lambda text: text.replace("\n", "\r").encode("utf-16"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_paths_through_records(tmp_path, name):
    for rows, field, lines in RECORDS:
        WRITERS[name](rows, tmp_path / name)
        assert read(tmp_path / name, tmp_path / "m", text_field=field)[0] == lines, field


@pytest.mark.parametrize("name", WRITERS)
def test_an_unclear_record_lists_its_paths(tmp_path, name):
    WRITERS[name]([{"q": {"ask": "a"}, "r": [{"say": "b"}]}], tmp_path / name)
    with pytest.raises(distembed.InputError, match=r"q.ask, r.say. Name one with --text-field.$"):
        read(tmp_path / name, tmp_path / "m")


@pytest.mark.parametrize("name", MARKED_UP)
def test_only_the_text_counts(tmp_path, name):
    for size, save in zip((10**6, 20, 50), SAVED.values(), strict=True):
        (tmp_path / name).write_bytes(save(MARKED_UP[name]))
        assert read(tmp_path / name, tmp_path / "m", partition_size=size)[0] == LINES


def test_a_manual_declares_its_encoding_and_has_assets(tmp_path):
    (tmp_path / "html").mkdir()
    page = f'<html><meta charset="windows-1252"><h1>{FIRST}</h1>{SECOND}'
    for name, content in {
        "a.html": page.encode("cp1252"),
        "a.png": b"\x89PNG",
        "a.css": b"p",
    }.items():
        (tmp_path / "html" / name).write_bytes(content)
    lines, account = read(tmp_path / "html", tmp_path / "m")
    assert (lines, sum(account["skipped"].values())) == (LINES, 2)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_crawl(tmp_path, pack):
    (tmp_path / "c").write_bytes(b"".join(map(pack, CRAWL)))
    lines, account = read(tmp_path / "c", tmp_path / "m", partition_size=100)
    assert (lines, account["skipped"]) == (LINES, {"web records that are not text": 2})
    (tmp_path / "c").write_bytes(pack(b"".join(CRAWL)[:-7]))
    with pytest.raises(distembed.InputError, match="breaks off"):
        read(tmp_path / "c", tmp_path / "m")


def test_a_large_wrapped_array_is_streamed_with_its_ids(model, tmp_path):
    rows = [{"key": n, "text": "barak " * 20} for n in range(999)]
    (tmp_path / "c.json").write_text(json.dumps({"data": rows}))
    distembed.embed(model, tmp_path / "c.json", tmp_path / "o.parquet", id_field="data.key")
    assert pyarrow.parquet.read_table(tmp_path / "o.parquet")["data.key"].to_pylist() == [
        *range(999)
    ]


def test_a_text_field_is_used_or_refused(tmp_path):
    (tmp_path / "news.txt").write_text(f"1\t{FIRST}, \n2\t{SECOND}, \n", "utf-8")
    assert read(tmp_path / "news.txt", tmp_path / "m", text_field="2")[0] == LINES
    for reader in (distembed.inspect, distembed.build):
        with pytest.raises(distembed.InputError, match="has no use"):
            reader(tmp_path / "news.txt", text_field="body")


@pytest.mark.parametrize("start", ['{"text":', '{"data":[{"text":"a"},'])
@pytest.mark.parametrize("level", ["[", '{"a":'])
def test_deep_nesting_is_refused_in_little_memory(tmp_path, start, level):
    (tmp_path / "c.json").write_text(start + level * 20_000)
    tracemalloc.start()
    try:
        [kind] = distembed.inspect(
            tmp_path / "c.json", text_field="text" * ("data" not in start) or None
        )
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert "nested too deeply" in kind["error"]
