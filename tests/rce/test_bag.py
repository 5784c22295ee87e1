"""RCE's bags behave as bags, and agree with the paper's definitions in plain Python."""

from collections import Counter

import dask
import dask.bag
import pytest
from dask.diagnostics import Profiler
from dask.utils import key_split

import distembed
from distembed.corpus.word_counts import sort_by_count
from distembed.rce import contexts
from distembed.rce.contexts import flatten_contexts, fold_vocabulary, sentence_bag, stored_contexts
from tests.corpora import topical_text

WINDOW = 2
MIN_COUNT = 2
OPTIONS = {"dim": 3, "window": WINDOW, "min_count": MIN_COUNT}
LINES = topical_text(40).splitlines()
TEXT = "\n".join([*LINES[:20], "", "alone", LINES[3], *LINES[20:], "seen only once"])
SENTENCES = [line.split() for line in dict.fromkeys(TEXT.splitlines()) if line]


def centres(positions, level=0):
    """The paper's hierarchy: a unit's centre, and then those of its left and right sub-units."""
    if positions:
        middle = len(positions) // 2
        yield level, positions[middle], positions
        yield from centres(positions[:middle], level + 1)
        yield from centres(positions[middle + 1 :], level + 1)


def table_one(number, words):
    """Local contexts are a centre's window, and add-on contexts the rest of its sub-unit."""
    for level, centre, unit in sorted(centres(list(range(len(words))))):
        yield {
            "sentence": number,
            "level": level,
            "centre": words[centre],
            "position": centre,
            "span": (unit[0], unit[-1] + 1),
            "local": [word for n, word in enumerate(words) if 0 < abs(n - centre) <= WINDOW],
            "addon": [words[n] for n in unit if n != centre],
        }


ROWS = [row for number, words in enumerate(SENTENCES) for row in table_one(number, words)]
COUNTS = Counter(row["centre"] for row in ROWS)
VOCABULARY = sorted(
    ((word, count) for word, count in COUNTS.items() if count >= MIN_COUNT),
    key=lambda entry: (-entry[1], entry[0]),
)


def vocabulary_of(model):
    return list(zip(model.words, model.counts.tolist(), strict=True))


@pytest.fixture(autouse=True)
def _in_this_process():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def sentences_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sentences") / "text"
    path.write_text(TEXT, encoding="utf-8")
    return path


# At 61 bytes most sentences span several chunks, and some chunks start none.
@pytest.fixture(scope="module", params=[61, 997, 10**6])
def trained(request, sentences_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return distembed.rce(sentences_file, folder, epochs=1, partition_size=request.param, **OPTIONS)


@pytest.mark.mostly_slow
def test_sentences_are_mapped_to_the_papers_contexts(trained):
    text = trained.internal.stages["unique"]
    sentences = sentence_bag(text, max_span=128)
    assert isinstance(sentences, dask.bag.Bag)
    assert sentences.npartitions == len(text.record["chunks"])
    assert sentences.map(lambda batch: batch.to_lines()).flatten().compute() == SENTENCES

    batches = flatten_contexts(sentences).compute()
    rows = []
    sentences_before = 0
    for batch in batches:
        rows += batch.rows(WINDOW, sentences_before)
        sentences_before += len(batch.sentences.line_ends())
    assert rows == ROWS

    last = sentences.npartitions - 1
    [alone] = flatten_contexts(sentence_bag(text, 128, [last])).compute()
    assert list(alone.rows(WINDOW)) == list(batches[last].rows(WINDOW))


def test_a_models_contexts_can_be_computed_whole_or_in_part(trained):
    bag = trained.contexts()
    assert bag.compute() == ROWS
    assert list(bag.take(2)) == ROWS[:2]
    last_partition = bag.to_delayed()[-1].compute()
    assert isinstance(last_partition, list)  # A worker could not send a generator.
    assert last_partition == ROWS[-len(last_partition) :]
    roots = bag.filter(lambda row: row["level"] == 0).pluck("centre")
    assert roots.compute() == [words[len(words) // 2] for words in SENTENCES]
    assert dict(bag.pluck("centre").frequencies().compute()) == COUNTS


@pytest.mark.parametrize("bucket_count", [1, 7])
def test_contexts_are_folded_to_their_vocabulary(trained, bucket_count):
    bag = stored_contexts(trained.internal.stages["contexts"])
    buckets = dask.compute(*fold_vocabulary(bag, bucket_count, MIN_COUNT))
    spellings, counts = sort_by_count(buckets)
    words = spellings.to_list()
    assert list(zip(words, counts.tolist(), strict=True)) == VOCABULARY == vocabulary_of(trained)
    assert sum(bucket.distinct for bucket in buckets) == len(COUNTS)


def test_a_build_takes_its_vocabulary_from_the_fold(sentences_file, tmp_path):
    with Profiler() as profile:
        model = distembed.build(
            sentences_file, tmp_path, contexts="rce", partition_size=997, **OPTIONS
        )
    names = {key_split(task.key) for task in profile.results}
    assert names >= {"read-sentences", "flatten-hierarchy", "write-flattened", "count-centres"}
    assert "count-words" not in names
    assert vocabulary_of(model) == VOCABULARY


def test_no_task_of_the_fold_holds_all_the_words_that_occur_once(tmp_path, monkeypatch):
    sizes = []
    add_tallies = contexts.add_tallies

    def noting(tallies):
        tallies = list(tallies)
        sizes.append(sum(len(tally.counts) for tally in tallies))
        return add_tallies(tallies)

    monkeypatch.setattr(contexts, "add_tallies", noting)
    # A task may use 400 MB, which then holds 2,000 spellings.
    monkeypatch.setattr("distembed.corpus.word_counts.BYTES_PER_SPELLING", 200_000)
    (tmp_path / "text").write_text("".join(f"a{n % 3} x{n} b{n % 2}\n" for n in range(12_000)))
    options = {"contexts": "rce", "dim": 1, "partition_size": 10_000, "subsample": 0}
    model = distembed.build(tmp_path / "text", tmp_path / "m", **options)
    assert model.counts.tolist() == [6000] * 2 + [4000] * 3
    assert model.internal.stages["vocabulary"].record["distinct"] == 12_005
    assert max(sizes) < 3000


@pytest.mark.parametrize("failing", ["a chunk", "the record"])
def test_an_interrupted_run_writes_only_the_missing_contexts(
    sentences_file, tmp_path, monkeypatch, failing
):
    paths = []
    write = contexts.Contexts.write

    def noting(batch, root, path):
        paths.append(path)
        return write(batch, root, path)

    def interrupt(*_):
        raise KeyboardInterrupt

    def write_only_two(*arguments):
        return noting(*arguments) if len(paths) < 2 else interrupt()

    options = {"epochs": 1, "partition_size": 997, **OPTIONS}
    monkeypatch.setattr(contexts.Contexts, "write", noting)
    with monkeypatch.context() as patch:
        if failing == "a chunk":
            patch.setattr(contexts.Contexts, "write", write_only_two)
        else:
            patch.setattr(contexts, "_record", interrupt)
        with pytest.raises(KeyboardInterrupt):
            distembed.rce(sentences_file, tmp_path, **options)
    model = distembed.rce(sentences_file, tmp_path, **options)
    assert len(paths) == len(set(paths)) > 2
    assert model.contexts().compute() == ROWS
    assert vocabulary_of(model) == VOCABULARY
