"""Each kind of table, saved in random ordinary ways, is read with nothing lost or shifted."""

import random

import numpy as np
import pytest

from distembed import InputError
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.benchmarks.retrieval import read_retrieval
from distembed.config import ImportOptions
from distembed.corpus.dialect_detection import find_dialect
from distembed.corpus.lists.named_texts import read_named_texts
from distembed.corpus.lists.relations import ListEntry, read_entries
from distembed.corpus.lists.word_lists import read_words
from distembed.corpus.tables import read_rows
from distembed.model.imports.foreign_vectors import open_vectors
from distembed.store.location import Location
from tests.saved_tables import random_words, save

MARKS = ",;|\" '\t"


def columns_of(generator, count, marks=MARKS):
    length = generator.randint(2, 14)
    return [random_words(generator, length, marks) for _ in range(count)]


def saved(generator, folder, shuffle=True, **columns):
    titles = list(columns)
    if shuffle:
        generator.shuffle(titles)
    rows = list(zip(*(columns[title] for title in titles), strict=True))
    return Location.of(save(generator, folder, titles, rows))


def fractions(generator, count):
    return [generator.randint(1, 999) / 128 for _ in range(count)]


def check_any_table(generator, folder):
    texts, notes = columns_of(generator, 2, MARKS + "\n")
    location = saved(generator, folder, text=texts, note=notes)
    encoding = "utf-16" if location.read().startswith(b"\xff") else "utf-8-sig"
    lines = location.read().decode(encoding).splitlines()
    dialect = find_dialect(location, lines, is_header=lambda keys: "text" in keys)
    rows = list(read_rows(lines, dialect))
    assert [row.fields[dialect.column("text")] for row in rows] == texts
    assert [row.fields[dialect.column("note")] for row in rows] == notes
    assert all(lines[row.number - 1] == row.line for row in rows)


def check_word_list(generator, folder):
    [words] = columns_of(generator, 1)
    counts = {"count": range(90, 90 + len(words))} if generator.random() < 0.5 else {}
    assert read_words(saved(generator, folder, word=words, **counts), None, True) == words


def check_synonyms(generator, folder):
    firsts, seconds = columns_of(generator, 2)
    weights = fractions(generator, len(firsts))
    location = saved(generator, folder, word_1=firsts, word_2=seconds, weight=weights)
    entries = read_entries(location.url, None, None)
    assert [set(entry.words) for entry in entries] == [*map(set, zip(firsts, seconds, strict=True))]
    assert [entry.weight for entry in entries] == weights


def check_synonyms_without_a_header(generator, folder):
    delimiter = generator.choice([",", ", ", ";", "\t", "|", " "])
    groups = [random_words(generator, generator.randint(2, 5)) for _ in range(12)]
    lines = [delimiter.join(group) + generator.choice(["\n", "\n\n"]) for group in groups]
    (folder / "list").write_text("".join(lines), "utf-8")
    assert read_entries(folder / "list", None, None) == [ListEntry(tuple(g)) for g in groups]


def check_words_without_a_header(generator, folder):
    words = random_words(generator, generator.randint(9, 30))
    delimiter = generator.choice([",", ", ", ";", " "])
    width = generator.choice([1, 4, 7, 99])
    lines = [delimiter.join(words[start : start + width]) for start in range(0, len(words), width)]
    (folder / "list").write_text("\n".join(lines), "utf-8")
    assert read_words(Location.of(folder / "list"), None, False) == words


def check_queries(generator, folder):
    ids, texts = columns_of(generator, 2)
    location = saved(generator, folder, query_id=ids, query=texts)
    assert read_named_texts(location, are_queries=True) == dict(zip(ids, texts, strict=True))


def check_judgements(generator, folder):
    [documents] = columns_of(generator, 1, ",; ")
    grades = [generator.randint(1, 3) for _ in documents]
    (folder / "queries").write_text("7\ta query")
    (folder / "documents").write_text("".join(f"{name}\ttext\n" for name in documents), "utf-8")
    location = saved(generator, folder, query_id=[7] * len(grades), doc_id=documents, score=grades)
    queries = Location.of(folder / "queries")
    benchmark = read_retrieval(location, queries, [Location.of(folder / "documents")], None)
    assert benchmark.grades == [dict(zip(documents, grades, strict=True))]


def check_pairs(generator, folder):
    firsts, seconds = columns_of(generator, 2)
    scores = fractions(generator, len(firsts))
    titles = generator.choice([("word_1", "word_2", "score"), ("links", "rechts", "wert")])
    columns = dict(zip(titles, (firsts, seconds, scores), strict=True))
    pairs = read_benchmark(saved(generator, folder, shuffle=False, **columns))
    assert pairs.items == list(zip(firsts, seconds, strict=True))
    assert pairs.scores.tolist() == scores


def check_analogies(generator, folder):
    *words, sections = columns_of(generator, 5)
    columns = dict(zip(("word_1", "word_2", "word_3", "target"), words, strict=True))
    analogies = read_benchmark(saved(generator, folder, type=sections, **columns))
    assert analogies.questions == list(zip(*words, strict=True))
    assert analogies.sections == sections


def check_categories(generator, folder):
    words, categories = columns_of(generator, 2)
    benchmark = read_benchmark(saved(generator, folder, word=words, category=categories))
    assert (benchmark.words, benchmark.categories) == (words, categories)


def check_labelled_texts(generator, folder):
    texts, labels = columns_of(generator, 2, MARKS + "\n")
    benchmark = read_benchmark(saved(generator, folder, text=texts, label=labels))
    assert (benchmark.texts, benchmark.labels) == (texts, labels)


def check_vectors(generator, folder):
    [words] = columns_of(generator, 1)
    if generator.random() < 0.2:
        words = [str(number) for number in generator.sample(range(1000, 9999), len(words))]
    dim = generator.randint(3, 6)
    vectors = np.array([fractions(generator, dim) for _ in words]) - 4.001
    columns = {generator.choice(["word", "item", "movie"]): words}
    counts = list(range(900, 900 - len(words), -1))
    if generator.random() < 0.4:
        columns["count"] = counts
    title = generator.choice(["{}", "dim_{}", "V{}", "one cell"])
    if title == "one cell":
        columns["embedding"] = [str(vector) for vector in vectors.tolist()]
    else:
        columns.update({title.format(n): column.tolist() for n, column in enumerate(vectors.T)})

    location = saved(generator, folder, shuffle=False, **columns)
    foreign = open_vectors(location.url, ImportOptions(), None, None)
    entries = dict(foreign.entries)
    assert list(entries) == words
    np.testing.assert_allclose(list(entries.values()), vectors, rtol=1e-6)
    assert foreign.counts == (dict(zip(words, counts, strict=True)) if "count" in columns else None)


def check_counts(generator, folder):
    [words] = columns_of(generator, 1, ",;|' ")
    counts = generator.sample(range(20, 999), len(words))
    (folder / "vectors").write_text(f"1 2\n{words[0]} 1 2\n", "utf-8")
    options = ImportOptions(counts=saved(generator, folder, word=words, count=counts).url)
    foreign = open_vectors(folder / "vectors", options, None, None)
    assert foreign.counts == dict(zip(words, counts, strict=True))


@pytest.mark.mostly_slow
@pytest.mark.parametrize("check", [f for name, f in globals().items() if name.startswith("check_")])
def test_nothing_is_lost_or_shifted(check, tmp_path):
    for seed in range(100):
        try:
            check(random.Random(seed), tmp_path)
        except (AssertionError, InputError) as error:
            error.add_note(f"The seed is {seed}.")
            raise


def test_two_delimiters_that_fit_alike_are_not_guessed_between():
    location = Location.of("table")
    lines = ["a;b,c", "d;e,f"]
    with pytest.raises(InputError, match="';' or by ','|',' or by ';'.*sep="):
        find_dialect(location, lines)
    lines.insert(0, "sep=;")
    rows = read_rows(lines, find_dialect(location, lines))
    assert [row.fields for row in rows] == [["a", "b,c"], ["d", "e,f"]]


@pytest.mark.parametrize(
    "lines",
    [
        ['"id","text"', '"1",7,"a"', '"2",8,"b"'],
        ["id\ttext", "1\t7\ta", "2\t8\tb"],
        ["Text", "id;text", "7;a;", "8;b;"],
        ["# id, text", "id,text", "7,a", "8,b"],
    ],
)
def test_titles_stay_above_their_columns(lines):
    dialect = find_dialect(Location.of("table"), lines, is_header=lambda keys: "text" in keys)
    columns = dialect.column("ID"), dialect.column("text")
    rows = [[row.fields[column] for column in columns] for row in read_rows(lines, dialect)]
    assert rows == [["7", "a"], ["8", "b"]]
