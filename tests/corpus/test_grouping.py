"""--group-by and --order-by make a line of each group of a long table's rows."""

import datetime
import json
import random
from collections import Counter

import numpy as np
import pandas
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import distembed
from distembed import InputError
from distembed.corpus import grouping, partition_tokeniser
from distembed.corpus.order_keys import UnclearKeyError, order_keys
from tests.corpora import lines_of, read_for_build

ITEMS = {"recipe": "items", "group_by": "user"}
SMALL = {"dim": 3, "min_count": 1}


def events(count=300, users=25):
    generator = random.Random(0)
    rows = [
        (generator.randrange(users), f"Item {generator.randrange(12)}", generator.randrange(-3, 12))
        for _ in range(count)
    ]
    return pandas.DataFrame(rows, columns=["user", "item", "time"])


def histories(frame, ordered=True):
    groups = [group for _, group in frame.groupby("user", sort=False)]
    if ordered:
        groups = [group.sort_values("time", kind="stable") for group in groups]
    return [[str(item) for item in group["item"]] for group in groups]


def save(frame, path):
    writers = {
        ".csv": lambda: frame.to_csv(path),
        ".txt": lambda: frame.to_csv(path, sep="\t", index=False),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".json": lambda: frame.to_json(path, orient="records"),
        ".parquet": lambda: frame.to_parquet(path),
        ".arrow": lambda: frame.reset_index(drop=True).to_feather(path),
    }
    writers[path.suffix]()
    return path


@pytest.mark.mostly_slow
@pytest.mark.parametrize("suffix", [".csv", ".txt", ".jsonl", ".json", ".parquet", ".arrow"])
def test_rows_become_histories(tmp_path, suffix):
    frame = events()
    path = save(frame, tmp_path / f"a{suffix}")
    lines, account = read_for_build(path, tmp_path / "m", **ITEMS)
    assert (lines, account["documents"]) == (histories(frame, ordered=False), len(frame))
    lines, _ = read_for_build(path, tmp_path / "m", **ITEMS, order_by="TIME", partition_size=1500)
    assert lines == histories(frame)


def test_groups_span_files_of_any_format_and_type(tmp_path):
    frame = events().assign(item=lambda rows: rows["item"].str[5:].astype(int))
    save(frame[:80], tmp_path / "a.csv")
    save(frame[80:160].astype({"user": float, "time": float}), tmp_path / "b.jsonl")
    save(frame[160:240].astype({"user": "category", "time": "int8"}), tmp_path / "c.parquet")
    save(frame[240:].astype(float), tmp_path / "d.arrow")
    save(frame[:0], tmp_path / "e.csv")
    lines, _ = read_for_build(f"{tmp_path}/*.*", tmp_path / "m", **ITEMS, order_by="time")
    assert lines == histories(frame)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(1, 120), st.integers(1, 30), st.integers(60, 900))
def test_no_row_is_lost_or_shifted(tmp_path_factory, count, users, size):
    folder = tmp_path_factory.mktemp("events")
    frame = events(count, users)
    path = save(frame, folder / "a.csv")
    lines, _ = read_for_build(path, folder / "m", **ITEMS, order_by="time", partition_size=size)
    assert lines == histories(frame)


def test_the_model_is_that_of_the_grouped_lists(tmp_path, scheduler):
    frame = events()
    path = save(frame, tmp_path / "a.parquet")
    twin = distembed.build(histories(frame), recipe="items", **SMALL)
    for resources in ({"workers": 1}, {"scheduler": scheduler, "partition_size": 2000}):
        folder = tmp_path / next(iter(resources))
        model = distembed.build(path, folder, **ITEMS, order_by="time", **SMALL, **resources)
        assert model.words == twin.words
        assert np.array_equal(model.vectors, twin.vectors)
    assert model.info()["stages"]["grouped"]["summary"] == "300 rows in 25 groups"


def test_a_huge_group_is_sorted_in_small_buckets(tmp_path, monkeypatch):
    sizes = []
    merge = grouping._merge_rows

    def noting(bucket, parts):
        rows = merge(bucket, parts)
        sizes.append(len(rows.keys))
        return rows

    monkeypatch.setattr(grouping, "_merge_rows", noting)
    frame = events(12_000, users=1)
    path = save(frame, tmp_path / "a.parquet")
    lines, _ = read_for_build(path, tmp_path / "m", **ITEMS, order_by="time", partition_size=8000)
    assert lines == histories(frame)
    assert max(sizes) < 1500


def test_an_interrupted_run_keeps_its_buckets(tmp_path, monkeypatch):
    written = []
    write = grouping.write_chunk

    def failing_once(root, path, tokens):
        written.append(path)
        if len(written) == 2:
            raise KeyboardInterrupt
        return write(root, path, tokens)

    monkeypatch.setattr(grouping, "write_chunk", failing_once)
    frame = events()
    options = {**ITEMS, "order_by": "time", "partition_size": 800, "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        read_for_build(save(frame, tmp_path / "a.csv"), tmp_path / "m", **options)
    monkeypatch.setattr(grouping, "_split_groups", None)
    assert read_for_build(tmp_path / "a.csv", tmp_path / "m", **options)[0] == histories(frame)
    assert written.count(written[0]) == 1


def test_a_rebuild_reads_only_the_new_file(tmp_path, monkeypatch):
    frame = events()
    (tmp_path / "days").mkdir()
    save(frame[:100], tmp_path / "days/1.csv")
    save(frame[100:200], tmp_path / "days/2.csv")
    options = {**ITEMS, **SMALL, "order_by": "time"}
    table = "".join(f"{name} = {json.dumps(value)}\n" for name, value in options.items())
    (tmp_path / "a.toml").write_text(f'corpus = "days"\noutput = "out"\n[build]\n{table}')
    distembed.rebuild(tmp_path / "a.toml")

    opened = []
    file_blocks = partition_tokeniser.file_blocks

    def noting(file, *arguments):
        opened.append(file.location.name)
        return file_blocks(file, *arguments)

    monkeypatch.setattr(partition_tokeniser, "file_blocks", noting)
    save(frame[200:], tmp_path / "days/3.csv")
    distembed.rebuild(tmp_path / "a.toml")
    assert opened == ["3.csv"]
    assert lines_of(distembed.load(tmp_path / "out").internal.stages["grouped"]) == histories(frame)


def test_a_collection_of_lists_keeps_their_case(tmp_path):
    lists = histories(events())
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"items": row}) + "\n" for row in lists))
    (tmp_path / "a.toml").write_text('corpus = "a.jsonl"\noutput = "out"\nbuild.dim = 3')
    for _ in range(2):
        distembed.rebuild(tmp_path / "a.toml")
        model = distembed.load(tmp_path / "out")
        assert (model.release, "Item 1" in model.words) == (1, True)


def test_the_other_commands_group_too(tmp_path, cli):
    frame = events()
    path = save(frame, tmp_path / "a.csv")
    flags = ["--group-by", "user", "--order-by", "time"]
    _, output, _ = cli("inspect", path, "--recipe", "items", *flags, "--json")
    assert json.loads(output)[0]["lines"] == histories(frame)[:3]
    estimate = distembed.plan(path, **ITEMS, **SMALL)
    assert (estimate["tokens"], estimate["words"]) == (300, 12)
    assert "grouped" in estimate["stages"]
    options = {"text_field": "item", "tokeniser": "whitespace", "keep_case": True, "epochs": 1}
    model = distembed.rce(path, group_by="user", order_by="time", **options, **SMALL)
    assert lines_of(model.internal.stages["grouped"]) == histories(frame)


def test_prose_is_tokenised_as_ever(tmp_path):
    (tmp_path / "a.csv").write_text('chat,text\n1,"Good\nday!"\n2,Bye now\n1,\n1,Hello.\n')
    lines, _ = read_for_build(tmp_path / "a.csv", tmp_path / "m", group_by="chat")
    assert lines == [["good", "day", "hello"], ["bye", "now"]]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("field", ["user", "time"])
def test_a_missing_key_is_refused_or_counted(tmp_path, suffix, field):
    frame = events(40, 5)
    frame.loc[6, field] = None
    path = save(frame, tmp_path / f"a{suffix}")
    with pytest.raises(InputError, match=f"Record 7 of .* no value in '{field}'.*--skip-bad"):
        read_for_build(path, tmp_path / "m", **ITEMS, order_by="time")
    with pytest.warns(distembed.CorpusWarning, match="rows without a key: 1"):
        lines, _ = read_for_build(path, tmp_path / "m", **ITEMS, order_by="time", skip_bad=True)
    assert lines == histories(frame.dropna())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("user,item\n1,white wine\n1,red wine\n", {"text_field": "item"}, "one item.*--group-by"),
        ("user,thing\n1,a\n1,b\n", {"text_field": "thing"}, "only one.*--group-by"),
        ("user,thing\n1,a\n1,b\n", {}, "user, thing.*--group-by"),
        ("user,item\n1,a\n", {"group_by": "order"}, "user, item.*--group-by"),
        ("user,item,t\n1,a,01/02/2024\n", {**ITEMS, "order_by": "t"}, "01/02/2024.*guess"),
        ("user,item,t\n1,a,3\n1,b,NA\n", {**ITEMS, "order_by": "t"}, "numbers: 1; other text: 1"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, options, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_for_build(tmp_path / "a.csv", tmp_path / "m", **{"recipe": "items", **options})


RISING = [
    ["-10", "-9.5", "0", "1e-3", "9", "10", "1700000000000000001", "1700000000000000002"],
    ["2023-12-31", "2024/1/2 9:05", "2024-01-02T10:00:00.000000001", "2024-01-02 10:00:00.5"],
    ["2024-01-02T12:00:00+05:00", "2024-01-02 08:00:00 UTC", "2024-01-02T09:00:00Z"],
    ["9:05", "10:00:00.5", "23:59"],
    ["a", "ab", "b"],
]


@pytest.mark.parametrize("values", RISING)
def test_keys_sort_as_their_values_and_do_not_depend_on_their_block(values):
    tally = Counter()
    together = order_keys(pyarrow.array(values), tally).tolist()
    assert together == sorted(set(together))
    assert together == [order_keys(pyarrow.array([value]), tally)[0] for value in values]
    assert len(tally) == 1


def test_a_stored_time_has_the_key_of_its_spelling():
    times = [datetime.datetime(1969, 12, 31, 23, 59, 59, 500_000), datetime.datetime(2024, 2, 1)]
    stored = order_keys(pyarrow.array(times, pyarrow.timestamp("ms")), Counter())
    assert np.array_equal(stored, order_keys(pyarrow.array(map(str, times)), Counter()))


@pytest.mark.parametrize("value", ["1/2/24 8:26", "01.02.2024", "Feb 1, 2024", "1,5", "9:05 PM"])
def test_local_styles_are_not_guessed(value):
    with pytest.raises(UnclearKeyError):
        order_keys(pyarrow.array([value]), Counter())
