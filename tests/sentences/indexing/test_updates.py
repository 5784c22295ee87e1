"""Running `index` again follows the corpus, at the cost of the change."""

import shutil
import threading

import numpy as np
import pytest

import distembed
from distembed.sentences.indexing.analysis import SegmentWriter
from tests.corpora import subject_documents, write_records

pytestmark = pytest.mark.usefixtures("small_segments")


def training_of(index):
    return index.internal.manifest["training"]["name"]


def stored_text(folder):
    """Return all text and words of an index's arrays, which are compressed on disk."""
    import zarr

    texts = []
    for metadata in folder.rglob("zarr.json"):
        if metadata.parent.name in ("text", "words", "ids"):
            values = zarr.open_array(metadata.parent, mode="r")[:]
            texts.append(
                values.tobytes().decode() if values.dtype == np.uint8 else " ".join(values)
            )
    return " ".join(texts)


@pytest.fixture
def analysed(monkeypatch):
    """Collect the documents that are analysed from now on."""
    documents = []
    write = SegmentWriter.from_documents

    def noting(writer, hashes, texts):
        documents.extend(text.decode() for text in texts)
        return write(writer, hashes, texts)

    monkeypatch.setattr(SegmentWriter, "from_documents", noting)
    return documents


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_after_any_changes_every_document_is_found_and_no_deleted_one(tmp_path, seed):
    random = np.random.default_rng(seed)
    pool = subject_documents(150, seed)
    file_of = {name: random.integers(4) for name in pool}
    present = set(list(pool)[:100])
    (tmp_path / "docs").mkdir()
    for _ in range(7):
        changed = random.choice(list(pool), random.integers(1, 12), replace=False).tolist()
        present ^= set(changed)
        for number in {
            file_of[name] for name in (changed if any((tmp_path / "docs").iterdir()) else pool)
        }:
            held = {
                name: pool[name] for name in pool if name in present and file_of[name] == number
            }
            write_records(tmp_path / f"docs/{number}.jsonl", held)
        index = distembed.index(tmp_path / "docs", tmp_path / "i")

        assert index.searcher.documents() == {name: pool[name] for name in present}
        stored = set(stored_text(tmp_path / "i").split())
        for name in pool:
            found = [hit["id"] for hit in index.search(f"name{name[1:]}", topn=1)]
            assert found == ([name] if name in present else [])
            assert (f"name{name[1:]}" in stored) == (name in present)
    assert distembed.verify(tmp_path / "i") == []


def test_only_new_text_is_analysed_wherever_it_stands(tmp_path, analysed):
    documents = subject_documents(200)
    corpus = write_records(tmp_path / "c.jsonl", documents)
    first = distembed.index(corpus, tmp_path / "i")
    vector = first.embed("s0w1 s0w2")

    analysed.clear()
    write_records(corpus, {"new": "s0w1 zebra", **documents, "d5": "s5w1 changed"})
    second = distembed.index(corpus, tmp_path / "i")
    assert sorted(analysed) == ["s0w1 zebra", "s5w1 changed"]
    assert training_of(second) == training_of(first)
    assert np.array_equal(second.embed("s0w1 s0w2"), vector)
    assert second.search("zebra")[0]["id"] == "new"
    assert second.search("name5") == []
    assert "name5" not in second


def test_an_unchanged_file_is_not_opened_and_a_renamed_one_not_analysed(
    tmp_path, analysed, monkeypatch
):
    (tmp_path / "docs").mkdir()
    for name, text in subject_documents(30).items():
        (tmp_path / f"docs/{name}.txt").write_text(text)
    distembed.index(tmp_path / "docs", tmp_path / "i")

    analysed.clear()
    opened = []
    open_file = distembed.corpus.files.source_file.SourceFile.open
    monkeypatch.setattr(
        "distembed.corpus.files.source_file.SourceFile.open",
        lambda file: opened.append(file.location.name) or open_file(file),
    )
    (tmp_path / "docs/d3.txt").rename(tmp_path / "docs/moved.txt")
    index = distembed.index(tmp_path / "docs", tmp_path / "i")
    assert (opened, analysed) == (["moved.txt"], [])
    assert index.search("name3")[0]["id"] == "moved.txt"


@pytest.mark.slow
def test_small_changes_add_up_to_a_new_training_and_leave_few_segments(tmp_path):
    documents = subject_documents(130)
    names = list(documents)
    trainings = []
    for count in range(100, 128, 3):
        corpus = write_records(
            tmp_path / "c.jsonl", {name: documents[name] for name in names[:count]}
        )
        index = distembed.index(corpus, tmp_path / "i")
        trainings.append(training_of(index))
    assert len(set(trainings[:6])) == 1
    assert len(set(trainings)) == 2
    assert len(index.internal.stages["corpus"].record["parts"]) < 14


@pytest.mark.slow
def test_a_new_training_gives_what_a_fresh_index_gives(tmp_path):
    documents = subject_documents(100)
    corpus = write_records(tmp_path / "c.jsonl", dict(list(documents.items())[30:90:2]))
    distembed.index(corpus, tmp_path / "old")
    write_records(corpus, documents)
    updated = distembed.index(corpus, tmp_path / "old")
    fresh = distembed.index(corpus, tmp_path / "new", workers=1)
    assert np.array_equal(updated.vectors, fresh.vectors)
    assert updated.search("s1w3 s1w4 the", 30) == fresh.search("s1w3 s1w4 the", 30)


@pytest.mark.slow
def test_a_reader_sees_the_old_index_or_the_new_one(tmp_path):
    documents = subject_documents(100)
    corpus = write_records(tmp_path / "c.jsonl", documents)
    in_memory = distembed.index(corpus, tmp_path / "i")
    before = in_memory.search("s0w1 name0", 5)
    only_opened = distembed.load(tmp_path / "i")

    seen = []
    done = threading.Event()

    def read():
        while not done.is_set():
            try:
                seen.append(distembed.load(tmp_path / "i").search("s0w1 name0", 5))
            except distembed.DistembedError as error:
                seen.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    del documents["d0"]
    try:
        after = distembed.index(write_records(corpus, documents), tmp_path / "i").search(
            "s0w1 name0", 5
        )
    finally:
        done.set()
        reader.join()
    assert before != after
    assert in_memory.search("s0w1 name0", 5) == before
    assert only_opened.search("s0w1 name0", 5) == after
    assert [hits for hits in seen if hits not in (before, after)] == []


@pytest.mark.slow
def test_a_stopped_run_leaves_the_old_index_and_its_work_is_kept(tmp_path, analysed, monkeypatch):
    documents = subject_documents(100)
    corpus = write_records(tmp_path / "c.jsonl", dict(list(documents.items())[:60]))
    before = distembed.index(corpus, tmp_path / "i").search("s0w1")
    write_records(corpus, dict(list(documents.items())[5:]))

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("distembed.sentences.index.passages_stage", stop)
        distembed.index(corpus, tmp_path / "i")
    assert distembed.load(tmp_path / "i").search("s0w1") == before

    analysed.clear()
    corpus.touch()
    index = distembed.index(corpus, tmp_path / "i")
    assert analysed == []
    assert index.search("s0w1") == distembed.index(corpus, tmp_path / "fresh").search("s0w1")


def test_running_again_repairs_any_lost_object(tmp_path):
    corpus = write_records(tmp_path / "c.jsonl", subject_documents(40))
    expected = distembed.index(corpus, tmp_path / "whole").search("s0w1 name6")
    patterns = [
        "tokens/*/postings/c*",
        "tokens/*/vectors/c*",
        "corpus-*/rows/c*",
        "corpus-*/zarr.json",
    ]
    for number, pattern in enumerate([*patterns, "vectors-*/vectors/c*", "vocabulary-*/zarr.json"]):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(number))
        next(folder.glob(pattern)).unlink()
        assert distembed.verify(folder), pattern
        assert distembed.index(corpus, folder).search("s0w1 name6") == expected, pattern
        assert distembed.verify(folder) == [], pattern


def test_a_corrupt_segment_does_not_stop_a_change(tmp_path):
    documents = subject_documents(40)
    distembed.index(write_records(tmp_path / "c.jsonl", documents), tmp_path / "i")
    for chunk in (tmp_path / "i").glob("tokens/*/text/c*"):
        chunk.write_bytes(chunk.read_bytes()[:-1])
    kept = dict(list(documents.items())[1:-1])
    index = distembed.index(write_records(tmp_path / "c.jsonl", kept), tmp_path / "i")
    assert index.searcher.documents() == kept


def test_damage_that_shows_only_after_the_corpus_stage_is_repaired(tmp_path):
    documents = subject_documents(60)
    first = dict(list(documents.items())[:30])
    distembed.index(write_records(tmp_path / "c.jsonl", first), tmp_path / "i")
    for metadata in (tmp_path / "i").glob("tokens/*/documents/zarr.json"):
        metadata.write_bytes(metadata.read_bytes()[:20])
    # So much new text trains the encoder again, which reads the old segments.
    index = distembed.index(write_records(tmp_path / "c.jsonl", documents), tmp_path / "i")
    assert index.searcher.documents() == documents
    assert distembed.verify(tmp_path / "i") == []
