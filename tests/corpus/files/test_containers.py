import gzip
import json
import tarfile

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from backports import zstd

import distembed
from distembed.corpus.files import containers
from tests.corpora import read, tarred, topical_text, zipped

TEXTS = [topical_text(lines, seed) for seed, lines in enumerate([3, 40, 2, 1, 9])]
LINES = [line.split() for text in TEXTS for line in text.splitlines()]
MEMBERS = {
    "../../a.txt": TEXTS[0].removesuffix("\n"),
    "README.md": "not text",
    "/d/b": TEXTS[1].replace("\n", "\r\n").encode("utf-16"),
    "./d/c.jsonl.gz": gzip.compress(json.dumps({"text": TEXTS[2]}).encode()),
    "__MACOSX/._a": b"\0\5\x16\7",
    "d/empty": "",
    "d/e.html": f"<html><p>{TEXTS[3]}",
    "d/style.css": "p {}",
    "f" * 200: TEXTS[4],
}
ARCHIVES = {f"c.tar.{kind}": tarred(MEMBERS, kind) for kind in ("", "gz", "bz2", "xz")}
ARCHIVES |= {"c.zst": zstd.compress(tarred(MEMBERS)), "c.zip": zipped(**MEMBERS)}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("size", [300, 10**6])
@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_reads_as_a_folder_does(tmp_path, name, size):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_bytes(ARCHIVES[name])
    lines, account = read(tmp_path / "in" / name, tmp_path / "m", partition_size=size)
    assert lines == LINES
    assert (sum(account["files"].values()), sum(account["skipped"].values())) == (6, 3)
    assert [path.name for path in tmp_path.rglob("a.txt")] == []


def test_inspect_plan_and_embed_look_inside(model, tmp_path):
    (path := tmp_path / "c.tgz").write_bytes(ARCHIVES["c.tar.gz"])
    assert [kind["format"] for kind in distembed.inspect(path)] == ["text", "text", "jsonl", "html"]
    assert distembed.plan(path)["tokens"] == pytest.approx(sum(map(len, LINES)), rel=0.02)
    assert (distembed.embed(model, path, unit="line").any(axis=1)).sum() == len(LINES)


@pytest.mark.parametrize("size", [300, 10**6])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ARCHIVES["c.tar."][:700], "truncated or damaged"),
        (tarred({"a": "x " * 256, "b": "y"})[:1024], "truncated or damaged"),
        (tarred({"a": "x " * 256, "b": "y"}).replace(b"b\0\0", b"c\0\0"), "truncated or damaged"),
        (ARCHIVES["c.tar.gz"][:-6], "truncated or damaged"),
        (tarred({"a": "x", "b.zip": zipped(a="x", b="y")}), "b.zip is a zip archive"),
        (zipped(**{"[Content_Types].xml": "", "word/document.xml": ""}), "office document"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_named(tmp_path, content, cause, size):
    (tmp_path / "c").write_bytes(content)
    with pytest.raises(distembed.InputError, match=cause):
        read(tmp_path / "c", tmp_path / "m", partition_size=size)


@pytest.mark.parametrize(
    ("kind", "cause"), [(tarfile.REGTYPE, "1,000 times"), (tarfile.XHDTYPE, "impossible size")]
)
def test_a_bomb_is_refused_before_it_is_unpacked(tmp_path, kind, cause):
    info = tarfile.TarInfo("a")
    info.type, info.size = kind, containers.HARMLESS_BYTES + 1
    (tmp_path / "c").write_bytes(gzip.compress(info.tobuf() + b" " * 10**5))
    with pytest.raises(distembed.InputError, match=cause):
        read(tmp_path / "c", tmp_path / "m")


def test_a_long_zstd_window_is_read_while_memory_lasts(tmp_path):
    def write(repeats):
        with zstd.open(
            tmp_path / "c.zst", "wb", options={zstd.CompressionParameter.window_log: 31}
        ) as file:
            file.write(b'{"body": "a b"}\n')
            file.writelines([b" " * 10**6 + b"\n"] * repeats)

    write(1)
    assert read(tmp_path / "c.zst", tmp_path / "m", memory="510MB")[0] == [["a", "b"]]
    write(140)
    with pytest.raises(distembed.InputError, match="zstd -d --long=31"):
        read(tmp_path / "c.zst", tmp_path / "m", memory="510MB")


def arrow_stream(table, path):
    with pyarrow.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 7)


@pytest.mark.parametrize(
    "write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather, arrow_stream]
)
def test_a_data_sets_side_files_are_left_out_and_counted(tmp_path, write):
    (tmp_path / "set/data").mkdir(parents=True)
    write(pyarrow.table({"id": range(len(TEXTS)), "text": TEXTS}), tmp_path / "set/data/train")
    for name in ("README.md", "LICENSE", "dataset_infos.json", "data/state.json"):
        (tmp_path / "set" / name).write_text('{"a": "b"}')
    lines, account = read(tmp_path / "set", tmp_path / "m")
    assert (lines, account["skipped"]) == (LINES, {"cards, licences and metadata": 4})


def test_a_readme_among_prose_is_prose(tmp_path):
    (tmp_path / "notes").mkdir()
    for name in ("README.md", "more.md"):
        (tmp_path / "notes" / name).write_text("a b")
    assert len(read(tmp_path / "notes", tmp_path / "m")[0]) == 2
