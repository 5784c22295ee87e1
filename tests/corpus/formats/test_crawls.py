"""A crawl gives the text of its pages and no other, and what it leaves out is counted."""

import gzip
import io
import random
import shutil
import subprocess
import threading
import zlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pyarrow
import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from distembed import InputError
from tests.corpora import read

URL = "http://a.example/"
PAGE = b"<html><p>" + b"the heron wades " * 40
WORDS = ["the", "heron", "wades"] * 40
NOISE = random.Random(0).randbytes(3000)
brotli = partial(pyarrow.compress, codec="brotli", asbytes=True)
zstd = partial(pyarrow.compress, codec="zstd", asbytes=True)


def record(body, kind="response", url=URL, **options):
    writer = WARCWriter(written := io.BytesIO(), gzip=False)
    writer.write_record(
        writer.create_warc_record(url, kind, io.BytesIO(body), len(body), **options)
    )
    return written.getvalue()


def response(body, *headers, content_type="text/html", status="200 OK", **options):
    fields = [("Content-Type", content_type)] if content_type else []
    fields += [tuple(header.split(": ")) for header in headers]
    return record(body, http_headers=StatusAndHeaders(status, fields, "HTTP/1.1"), **options)


def chunked(body, trailer=b""):
    chunks = [body[at : at + 13] for at in range(0, len(body), 13)]
    framed = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
    return framed + b"0\r\n" + trailer + b"\r\n"


@pytest.fixture
def crawl(tmp_path):
    def read_records(*records, **options):
        (tmp_path / "c.warc").write_bytes(b"".join(records))
        lines, account = read(tmp_path / "c.warc", tmp_path / "m", **options)
        return lines, account["skipped"]

    return read_records


def test_every_coding_gives_the_page(crawl):
    records = [
        response(brotli(PAGE), "Content-Encoding: br"),
        response(zstd(PAGE), "Content-Encoding: zstd"),
        response(zlib.compress(PAGE), "Content-Encoding: deflate"),
        response(zlib.compress(PAGE, wbits=-15), "Content-Encoding: deflate"),
        response(gzip.compress(PAGE[:50]) + gzip.compress(PAGE[50:]), "Content-Encoding: X-Gzip"),
        response(brotli(gzip.compress(PAGE)), "Content-Encoding: gzip, br"),
        response(zstd(brotli(PAGE)), "Content-Encoding: br", "content-encoding: zstd"),
        response(chunked(brotli(PAGE)), "Transfer-Encoding: chunked", "Content-Encoding: br"),
        response(chunked(gzip.compress(PAGE)), "Transfer-Encoding: gzip, chunked"),
        response(chunked(PAGE, b"Server-Timing: total\r\n"), "Transfer-Encoding: Chunked"),
    ]
    assert crawl(*records) == ([WORDS] * len(records), {})


def test_a_body_that_the_crawler_has_decoded_is_taken_as_it_is(crawl):
    records = [
        response(b"\n" + PAGE, f"Content-Encoding: {coding}", "Transfer-Encoding: chunked")
        for coding in ("gzip", "deflate", "br", "zstd", "identity", "UTF-8")
    ]
    assert crawl(*records) == ([WORDS] * len(records), {})


def test_what_cannot_be_decoded_is_counted(crawl):
    records = [
        response(NOISE, f"Content-Encoding: {coding}")
        for coding in ("gzip", "deflate", "br", "zstd", "compress")
    ]
    records.append(response(gzip.compress(PAGE)))
    records.append(response(b"%PDF-1.4\n1 0 obj", content_type="text/plain"))
    assert crawl(response(PAGE), *records) == ([WORDS], {"web pages that cannot be decoded": 7})


def test_a_page_that_was_cut_off_loses_its_last_word(crawl):
    assert crawl(
        response(b"<p>an otter swi", warc_headers_dict={"WARC-Truncated": "length"}),
        response(b"ff\r\n<p>an otter swi", "Transfer-Encoding: chunked"),
        response(gzip.compress(b"<p>an otter swims", 0)[:-10], "Content-Encoding: gzip"),
    ) == ([["an", "otter"]] * 3, {"ends of web pages that the crawl lacks": 3})


def test_only_fetched_pages_count(crawl):
    plain = partial(record, warc_content_type="text/plain")
    lines, skipped = crawl(
        plain(b"format: none", "metadata"),
        plain(b"saving to", "resource", "metadata://gnu.org/software/wget/warc/wget.log"),
        plain(b"the page again", "resource", f"urn:text:{URL}"),
        response(b"Disallow: /", content_type="text/plain", url=f"{URL}robots.txt"),
        response(b"", kind="revisit"),
        response(b"<p>moved", status="301 Moved"),
        response(b"<p>a ran", status="206 Partial Content"),
        response(b"words", content_type='application/msword; name="a.html"'),
        response(b"var a", content_type=None),
        response(b"<html>untyped", content_type=None),
        plain(b"fetched", "resource", "ftp://a.example/a.txt"),
        plain(b"converted", "conversion"),
    )
    assert lines == [["untyped"], ["fetched"], ["converted"]]
    assert skipped == {
        "crawlers' logs and robots.txt files": 3,
        "revisits of web pages": 1,
        "web records that are not text": 4,
    }


@pytest.mark.skipif(not shutil.which("wget"), reason="needs wget")
def test_a_crawl_by_wget(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text('<p>The heron <a href="more.txt">wades</a>')
    (site / "more.txt").write_text("An otter")
    (site / "robots.txt").write_text("User-agent: *\nDisallow: /private\n")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        try:
            command = ["wget", "--no-proxy", "--recursive", "--warc-file=c", url]
            subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        finally:
            server.shutdown()
    lines, _ = read(tmp_path / "c.warc.gz", tmp_path / "m")
    assert lines == [["the", "heron", "wades"], ["an", "otter"]]


def test_a_long_video_is_passed_over(crawl):
    video = response(bytes(65 << 20), content_type="video/mp4")
    assert crawl(response(PAGE), video, response(PAGE)) == (
        [WORDS] * 2,
        {"web records that are not text": 1},
    )


@pytest.mark.parametrize("pack", [bytes, brotli])
def test_an_overlong_page_is_refused_or_counted(crawl, pack):
    overlong = response(pack(b"<p>a" + b" " * (65 << 20)), "Content-Encoding: br")
    with pytest.raises(InputError, match="a page of over .* MiB.*--skip-bad"):
        crawl(overlong, response(PAGE))
    assert crawl(overlong, response(PAGE), skip_bad=True) == ([WORDS], {"broken records": 1})


@pytest.mark.parametrize("size", [100, 10**6])
def test_blank_lines_between_records_do_not_matter(crawl, size):
    page = response(PAGE)
    records = b"\r\n", page, b"\r\n", page, b"\n\n\n", page[:-2], page[:-4]
    assert crawl(*records, partition_size=size) == ([WORDS] * 4, {})


@pytest.mark.parametrize(
    "broken",
    [
        response(PAGE).replace(b"heron", b"herons"),
        response(PAGE).replace(b"Content-Length", b"Size"),
        response(PAGE).replace(b"WARC-Target-URI", b"Place"),
        b"stray words\r\n",
    ],
    ids=["wrong length", "no length", "no URL", "no header"],
)
def test_a_broken_record_is_refused_or_counted(crawl, broken):
    records = response(PAGE), response(PAGE), broken, response(PAGE)
    with pytest.raises(InputError, match="--skip-bad"):
        crawl(*records)
    assert crawl(*records, skip_bad=True) == ([WORDS] * 3, {"broken records": 1})


@pytest.mark.parametrize("content_type", ["text/html", "text/plain", "text/html; charset=utf-8"])
def test_a_stray_byte_costs_one_word(crawl, content_type):
    body = "Größe der Fl".encode() + b"\xff" + "üsse für Reiher".encode()
    assert crawl(response(body, content_type=content_type)) == (
        [["größe", "der", "für", "reiher"]],
        {"words with invalid bytes": 1},
    )
