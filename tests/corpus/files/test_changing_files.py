"""What was read is what was planned, and all of it."""

import bz2
import gzip
import lzma
import os
import pickle
import shutil

import pytest
from backports import zstd

import distembed
from distembed.store.location import Location

PAGES = [
    f"<page><title>t</title><revision><text>w{n} x</text></revision></page>" for n in range(60)
]
PARTS = [
    ("<mediawiki>" + "".join(PAGES[:20])).encode(),
    ("".join(PAGES[20:]) + "</mediawiki>").encode(),
]
PACKERS = {"bz2": bz2, "xz": lzma, "gz": gzip, "zst": zstd}


def account(corpus, folder, **options):
    return distembed.build(corpus, folder, dim=1, min_count=1, subsample=0, **options).info()[
        "corpus"
    ]


def truncate(path):
    os.truncate(path, path.stat().st_size // 3)


def replace(path):
    path.with_suffix(".new").write_bytes(path.read_bytes().replace(b"bar", b"rab"))
    path.with_suffix(".new").replace(path)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("change", [truncate, replace, os.remove])
def test_a_file_that_changes_while_it_is_read_leaves_no_trace(
    corpus, model, tmp_path, monkeypatch, change
):
    path, opened, open_file = tmp_path / "text", [], Location.open
    shutil.copy2(corpus, path)

    def opening(place, *arguments):
        opened.append(place)
        if len(opened) == 4:
            change(path)
        return open_file(place, *arguments)

    monkeypatch.setattr(Location, "open", opening)
    options = {"dim": 12, "partition_size": 20_000, "workers": 1}
    with pytest.raises(distembed.InputError, match="changed while it was read|Cannot read"):
        distembed.build(path, tmp_path / "m", **options)
    shutil.copy2(corpus, path)
    assert (distembed.build(path, tmp_path / "m", **options).vectors == model.vectors).all()


def test_a_file_that_is_short_for_a_moment_is_refused(corpus, tmp_path):
    from distembed.corpus.files.sources import find_files

    [file] = find_files([path := shutil.copy2(corpus, tmp_path / "text")])
    with file.open() as stream:
        truncate(path)
        with pytest.raises(distembed.InputError, match="changed while"):
            stream.read()
        shutil.copy2(corpus, path)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("kind", PACKERS)
def test_padding_between_streams_is_skipped_and_nothing_else(tmp_path, kind):
    first, second = map(PACKERS[kind].compress, PARTS)
    (path := tmp_path / "dump").write_bytes(first + bytes(8) + second + bytes(4))
    assert account(path, tmp_path / "m")["documents"] == 60
    for content in (first + b"?" + second[1:], first + second + b"left over", first + second[:-9]):
        path.write_bytes(content)
        with pytest.raises(distembed.InputError, match="truncated or damaged"):
            account(path, tmp_path / "m")


@pytest.mark.parametrize("size", [500, 10**6])
@pytest.mark.parametrize(
    "content", [bz2.compress(PARTS[0]), PARTS[0], b'[{"text": "a b"}, {"text": "b a"},\n'], ids=len
)
def test_a_file_that_is_cut_between_records_is_refused(tmp_path, content, size):
    (tmp_path / "dump").write_bytes(content)
    with pytest.raises(distembed.InputError, match="breaks off"):
        account(tmp_path / "dump", tmp_path / "m", partition_size=size)


@pytest.mark.parametrize(
    ("pattern", "files"),
    [("", 4), ("/*", 4), ("/**", 4), ("/*.txt", 1), ("/**/*.txt", 3), ("/*/*.txt", 1), ("/s?b", 3)],
)
@pytest.mark.slow
def test_every_file_system_lists_alike(s3, tmp_path, pattern, files):
    names = [
        "a.txt",
        "sub/b.txt",
        "sub/c.md",
        "sub/deep/d.txt",
        "sub/.e.txt",
        "m/zarr.json",
        "m/f.txt",
    ]
    for root in (str(tmp_path / "text"), "s3://test/listed"):
        for name in [*names, "_temporary/0/a.txt", "_metadata"]:
            (Location.of(root, s3) / name).write(b"one two\n")
        read = account(root + pattern, tmp_path / "m", storage_options=s3)
        assert read["documents"] == files
        assert pattern or read["skipped"] == {"files and folders that start with _": 2}


@pytest.mark.slow
def test_the_tasks_of_one_long_line_stay_small(text, tmp_path):
    from distembed.corpus.tokens.stream import segments_of

    (tmp_path / "line").write_text(text.replace("\n", " "), encoding="utf-8")
    model = distembed.build(tmp_path / "line", tmp_path / "m", dim=2, partition_size=1000)
    segments = segments_of(model.internal.stages["corpus"])
    assert len(segments) > 150
    assert max(len(pickle.dumps(segment)) for segment in segments) < 2500
