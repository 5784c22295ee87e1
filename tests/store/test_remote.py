"""Every wait for a server has a limit, and every refusal a cause."""

import errno
import os
import pickle
import signal
import time

import pytest
from fsspec.implementations.memory import MemoryFileSystem

import distembed
from distembed.store.location import Location
from tests.servers import Meddler, web_server


@pytest.fixture
def meddled(s3):
    with (meddler := Meddler(s3["endpoint_url"])).serving() as url:
        meddler.options = s3 | {"endpoint_url": url}
        yield meddler


@pytest.mark.parametrize("size", [1, 30 << 20])
def test_a_frozen_server_is_given_up(s3_server, s3, monkeypatch, size):
    monkeypatch.setattr("distembed.store.remote.PATIENCE_SECONDS", 1)
    monkeypatch.setattr("distembed.store.remote.SLOWEST_BYTES_PER_SECOND", 10**9, raising=False)
    s3_server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(ConnectionError, match="s3://test/frozen stays out of reach"):
            Location.of("s3://test/frozen", s3).write(bytes(size))
    finally:
        s3_server.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(
    ("status", "marks", "message"),
    [
        (507, lambda request: "/c.0" in request.path, "507 InsufficientStorage"),
        (501, lambda request: "If-None-Match" in request.headers, "501 .* conditional writes"),
        (403, lambda request: request.command == "PUT", "403 Forbidden"),
    ],
)
def test_a_lasting_refusal_is_not_tried_again(meddled, corpus, status, marks, message):
    refused = []
    meddled.fault = lambda request: marks(request) and (refused.append(request.path) or status)
    with pytest.raises((OSError, distembed.InputError), match=message):
        distembed.build(corpus, f"s3://test/{status}", storage_options=meddled.options)
    assert len(refused) == len(set(refused))


def test_a_delete_that_is_denied_is_reported(meddled):
    (place := Location.of("s3://test/kept/a", meddled.options)).write(b"x")
    meddled.fault = lambda request: "delete" in request.path and 200
    with pytest.raises(PermissionError, match="s3://test/kept was not deleted"):
        place.parent.remove()


def test_credentials_reach_no_pickle(s3, corpus):
    model = distembed.build(corpus, "s3://test/pickled", dim=2, storage_options=s3)
    vectorizer = distembed.SentenceVectorizer(model)
    for content in map(
        pickle.dumps, (model, vectorizer, distembed.SentenceVectorizer(model).fit([]))
    ):
        assert b"not-a-secret" not in content
        assert b"dummy" not in content
    assert (pickle.loads(content).transform(["barak"]) == vectorizer.transform(["barak"])).all()


def test_a_download_may_take_long_but_not_stall(corpus, model, tmp_path, monkeypatch):
    import aiohttp.client

    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(0.5))
    monkeypatch.setattr("distembed.store.remote.PATIENCE_SECONDS", 1)
    content = corpus.read_bytes()

    def slowly(request):
        request.reply(200, headers={"Content-Length": len(content)})
        for at in range(0, len(content) * (request.command == "GET"), 20_000):
            time.sleep(3 if at and "stall" in request.path else 0.15)
            request.wfile.write(content[at : at + 20_000])

    with web_server(slowly) as url:
        options = {"dim": 12, "storage_options": {"headers": {"X-Test": "slow"}}}
        assert (distembed.build(f"{url}/slow", tmp_path, **options).vectors == model.vectors).all()
        with pytest.raises(ConnectionError, match="stalled or broke off"):
            distembed.build(f"{url}/stall", tmp_path, **options)


@pytest.mark.parametrize("status", [503, 429, 403])
def test_a_web_servers_refusal_is_tried_again_or_named(corpus, tmp_path, status):
    left = [3]

    def answer(request):
        left[0] -= 1
        if left[0] >= 0 or "never" in request.path:
            return request.reply(status, headers={"Retry-After": "0"})
        return request.reply(200, corpus.read_bytes())

    with web_server(answer) as url:
        if status != 403:
            assert distembed.build(f"{url}/soon", tmp_path, dim=2).dim == 2
        with pytest.raises(OSError, match=f"never .*{status}"):
            distembed.build(f"{url}/never?signature=secret", tmp_path)


@pytest.mark.slow
def test_a_proxy_is_used_and_options_reach_their_own_store(s3, corpus, monkeypatch):
    asked = []

    def proxy(request):
        asked.append(request.path + str(request.headers))
        request.reply(200, corpus.read_bytes())

    with web_server(proxy) as url, web_server(lambda request: request.reply(404)) as origin:
        monkeypatch.setenv("http_proxy", url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        direct = s3 | {"config_kwargs": {"proxies": {}}, "headers": {"X-Own": "yes"}}
        distembed.build(f"{origin}/text", "s3://test/from-web", dim=2, storage_options=direct)
    assert asked
    assert all("X-Own" in each and "secret" not in each for each in asked)


def test_a_missing_page_is_named_without_its_signature():
    with web_server(lambda request: request.reply(404)) as url:
        place = Location.of(f"{url}/gone?signature=secret")
        with pytest.raises(FileNotFoundError, match="gone does not exist") as caught:
            place.read()
    assert "secret" not in str(caught.value)


def test_a_full_disk_behind_a_url_is_not_out_of_reach(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(MemoryFileSystem, "pipe_file", refuse)
    with pytest.raises(OSError, match="No space left"):
        Location.of("memory://full/object").write(b"x")


def test_a_file_in_a_store_seeks_and_names_a_refusal(meddled):
    place = Location.of("s3://test/seekable", meddled.options)
    content = bytes(range(256)) * 4096
    place.write(content)
    with place.open() as file:
        file.seek(-5, os.SEEK_END)
        assert file.read(100) == content[-5:]
        file.seek(700_000)
        assert file.read() == content[700_000:]
        meddled.fault = lambda _: 403
        file.seek(0)
        with pytest.raises(PermissionError, match="s3://test/seekable is refused"):
            file.read(1)
