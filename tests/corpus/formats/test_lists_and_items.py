"""Lists of tokens, texts in parts, baskets and edge lists."""

import csv
import datetime
import gzip
import io
import json
import random

import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.ipc
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import distembed
from distembed import InputError
from tests.corpora import read_for_build, tarred

AISLES = [
    ["white wine", "red wine", "Blue Cheese", "olives"],
    ["whole milk", "butter", "brown bread", "jam, plum"],
    ["dog food", "cat litter", "C++ book", "007"],
]
GENERATOR = random.Random(0)
BASKETS = [GENERATOR.sample(GENERATOR.choice(AISLES), GENERATOR.randint(2, 4)) for _ in range(90)]
SMALL = {"dim": 3, "min_count": 1, "workers": 1}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def columnar(kind, **columns):
    sink = io.BytesIO()
    table = pyarrow.table(columns)
    if kind == "parquet":
        pyarrow.parquet.write_table(table, sink)
    elif kind == "polars":
        polars.DataFrame(table).write_ipc(sink)
    else:
        with pyarrow.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    return sink.getvalue()


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


RECORDS = [{"items": basket} for basket in BASKETS]
PADDED = [basket + [""] * (4 - len(basket)) for basket in BASKETS]
LIST_FILES = {
    "a.jsonl": json_lines(RECORDS),
    "bare.jsonl": json_lines(BASKETS),
    "a.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"data": RECORDS}),
    "a.parquet": columnar("parquet", items=BASKETS),
    "a.arrow.gz": gzip.compress(columnar("stream", items=BASKETS)),
    "polars.arrow": columnar("polars", items=BASKETS),
    "a.tar": tarred({"a.jsonl": json_lines(RECORDS[:9]), "b.jsonl": json_lines(RECORDS[9:])}),
}
BASKET_FILES = {
    "a.csv": delimited(BASKETS),
    "semicolons.csv": delimited(BASKETS, ";"),
    "a.tsv": delimited(BASKETS, "\t"),
    "padded.csv": delimited(PADDED),
    "titled.csv": delimited([["Item 1", "Item 2", "Item 3", "Item 4"], *PADDED]),
    "pandas.csv": pandas.DataFrame(BASKETS).to_csv(),
    "no index.csv": pandas.DataFrame(BASKETS).to_csv(index=False),
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("name", [*LIST_FILES, *BASKET_FILES])
def test_an_item_may_hold_a_space(tmp_path, name):
    path = saved(tmp_path, name, (LIST_FILES | BASKET_FILES)[name])
    for size in (700, 10**6):
        lines, _ = read_for_build(path, tmp_path / str(size), recipe="items", partition_size=size)
        assert lines == BASKETS


@pytest.mark.parametrize("name", LIST_FILES)
def test_lists_keep_their_case_without_the_recipe(tmp_path, name):
    path = saved(tmp_path, name, LIST_FILES[name])
    assert read_for_build(path, tmp_path / "m")[0] == BASKETS
    lowered = [[item.lower() for item in basket] for basket in BASKETS]
    assert read_for_build(path, tmp_path / "m", keep_case=False)[0] == lowered


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["items", "default"])
@pytest.mark.filterwarnings("ignore::distembed.EmptySentenceWarning")
def test_a_file_of_lists_gives_what_the_lists_give(tmp_path, cli, recipe):
    baskets = [None, *BASKETS, []]
    path = saved(tmp_path, "a.jsonl", json_lines({"items": basket} for basket in baskets))
    model = distembed.build(path, tmp_path / "m", recipe=recipe, **SMALL)
    twin = distembed.build(polars.Series(baskets), recipe=recipe, **SMALL)
    assert model.words == twin.words
    assert np.array_equal(model.vectors, twin.vectors)
    assert model.internal.tokeniser == twin.internal.tokeniser

    expected = model.embed(baskets)
    for file in (path, saved(tmp_path, "a.parquet", columnar("parquet", items=baskets))):
        assert np.array_equal(distembed.embed(model, file), expected)
    status, output, _ = cli("similar", tmp_path / "m", "white wine")
    assert status == 0
    assert "red wine" in output
    assert distembed.inspect(path, recipe=recipe, lines=2)[0]["lines"] == BASKETS[:2]
    assert distembed.plan(path, recipe=recipe, **SMALL)["words"] == 12


@settings(max_examples=20)
@given(
    st.lists(st.lists(st.text('ab ,;"\\é', min_size=1, max_size=5), max_size=4), max_size=8),
    st.sampled_from(["jsonl", "json", "parquet"]),
    st.sampled_from([40, 10**6]),
)
def test_no_token_is_lost_or_shifted(tmp_path_factory, lists, kind, size):
    lists = [*lists, ["one", "two"]]
    records = [{"tokens": tokens} for tokens in lists]
    contents = {
        "jsonl": json_lines(records),
        "json": json.dumps(records),
        "parquet": columnar("parquet", tokens=lists),
    }
    folder = tmp_path_factory.mktemp("lists")
    path = saved(folder, f"a.{kind}", contents[kind])
    lines, _ = read_for_build(path, folder / "m", partition_size=size, workers=1)
    assert lines == [tokens for tokens in lists if tokens]


STYLED = ["The ", {"type": "bold", "text": "ba"}, "ker washed ", {"type": "link", "text": "fish"}]
CHAT = [
    {"type": "text", "text": "The baker"},
    {"type": "image_url", "image_url": {"url": "a.png"}},
    {"type": "text", "text": "washed fish"},
]
TELEGRAM = {
    "name": "group",
    "messages": [
        {"type": "message", "text": "Good day", "text_entities": [{"type": "plain", "text": "x"}]},
        {"type": "message", "text": STYLED, "text_entities": []},
    ],
}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("result.json", json.dumps(TELEGRAM, indent=1), {"text_field": "messages.text"}),
        ("result.json", json.dumps(TELEGRAM, indent=1), {}),
        ("a.jsonl", json_lines([{"messages": [{"content": "Good day"}, {"content": CHAT}]}]), {}),
        ("a.jsonl", json_lines([{"text": ["Good day.", "The baker washed fish."]}]), {}),
        (
            "a.parquet",
            columnar("parquet", content=[[{"type": "text", "text": "Good day"}], CHAT]),
            {},
        ),
        ("a.parquet", columnar("parquet", turns=[["Good day.", "The baker washed fish"]]), {}),
    ],
)
def test_a_text_may_be_a_list_of_parts(tmp_path, name, content, options):
    lines, account = read_for_build(saved(tmp_path, name, content), tmp_path / "m", **options)
    assert " ".join(map(" ".join, lines)) == "good day the baker washed fish"
    assert not account["skipped"]


@pytest.mark.filterwarnings("ignore::distembed.EmptySentenceWarning")
def test_parts_and_columns_in_python(model):
    parts = [["barak ", {"type": "bold", "text": "bar"}, "el"]]
    assert np.array_equal(model.embed(parts), model.embed(["barak barel"]))
    lists = [["barak", None, "barel"], None, ["celak"]]
    columns = [
        polars.Series(lists),
        pyarrow.chunked_array([lists[:1], lists[1:]]),
        list(pyarrow.array(lists)),
        pyarrow.table({"a": lists}).to_pandas()["a"],
        polars.Series(["barak barel", None, "celak"], dtype=polars.Categorical),
        np.array(["barak barel", np.float32("nan"), "celak"], object),
    ]
    expected = model.embed(["barak barel", "", "celak"])
    for column in columns:
        assert np.array_equal(distembed.SentenceVectorizer(model).transform(column), expected)


@pytest.mark.parametrize("ids", [[7, 2**62], ["007", "a"], [datetime.date(2024, 2, 1), None]])
def test_ids_keep_their_type(tmp_path, model, ids):
    path = saved(tmp_path, "a.parquet", columnar("parquet", id=ids, text=["barak", "celak"]))
    distembed.embed(model, path, tmp_path / "out.parquet", partition_size=10)
    expected = ["2024-02-01", None] if None in ids else ids
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["id"].to_pylist() == expected


def test_rows_may_end_in_a_delimiter(tmp_path):
    path = saved(tmp_path, "a.csv", "id;text\n0;red fox;\n1;blue jay;\n")
    lines, account = read_for_build(path, tmp_path / "m")
    assert (lines, account["documents"]) == ([["red", "fox"], ["blue", "jay"]], 2)


def test_rows_of_one_length_are_baskets_only_by_the_flag(tmp_path):
    pairs = [basket[:2] for basket in BASKETS]
    path = saved(tmp_path, "a.csv", delimited(pairs))
    with pytest.raises(InputError, match=r"--group-by.*--input-format baskets"):
        read_for_build(path, tmp_path / "m", recipe="items")
    assert read_for_build(path, tmp_path / "m", recipe="items", input_format="baskets")[0] == pairs


def test_a_first_basket_that_counts_up_is_no_header(tmp_path):
    baskets = [list(basket) for basket in ("012", "34", "5123", "23", "415")]
    path = saved(tmp_path, "a.csv", delimited(baskets))
    assert read_for_build(path, tmp_path / "m", recipe="items")[0] == baskets


def test_commas_in_a_text_file_are_never_left_in_items(tmp_path):
    path = saved(tmp_path, "a.txt", delimited(BASKETS))
    with pytest.raises(InputError, match="--input-format baskets"):
        read_for_build(path, tmp_path / "m", recipe="items")
    lines, _ = read_for_build(path, tmp_path / "m", recipe="items", input_format="baskets")
    assert lines == BASKETS


EDGES = [[str(a), str(b)] for a in range(10, 18) for b in range(a + 1, 18)]


def edge_list(pattern, head=""):
    return head + "".join(pattern.format(a, b, n % 3 + 1) + "\n" for n, (a, b) in enumerate(EDGES))


EDGE_FILES = {
    "graph.edgelist": edge_list("{} {} {}"),
    "snap.txt": edge_list("{}\t{}\t{}", "# Undirected graph\n# FromNodeId\tToNodeId\tWeight\n"),
    "plain.txt": edge_list("{} {}", "#made by hand\n"),
    "out.konect": edge_list("{} {} {} 1700000000", "% sym weighted\n% 28 8 8\n"),
    "networkx.txt": edge_list("{} {} {{'weight': {}, 'kind': 'a b'}}"),
    "decimals.txt": edge_list("{} {} {}.5"),
    "titled.txt": edge_list("{} {} {}.5", "u v w\n"),
    "a.csv": edge_list("{},{},{}", "source,target,weight\n"),
    "gephi.csv": edge_list("Directed;{};{};{}", "Type;Source;Target;Weight\n"),
    "pandas.csv": pandas.DataFrame(EDGES, columns=["from", "to"]).to_csv(),
    "a.mtx": edge_list("{} {} {}", "%%MatrixMarket matrix coordinate real general\n18 18 28\n"),
}


@pytest.mark.parametrize("name", EDGE_FILES)
def test_an_edge_is_its_two_nodes(tmp_path, name):
    path = saved(tmp_path, name, EDGE_FILES[name])
    assert read_for_build(path, tmp_path / "m", recipe="items")[0] == EDGES


def test_three_whole_numbers_are_not_guessed(tmp_path):
    path = saved(tmp_path, "a.txt", edge_list("{} {} {}"))
    with pytest.raises(InputError, match=r"edge list.*--input-format edges.*--input-format text"):
        read_for_build(path, tmp_path / "m", recipe="items")
    lines, account = read_for_build(path, tmp_path / "m", recipe="items", input_format="edges")
    assert (lines, account["skipped"]) == (EDGES, {"weights and attributes of edges": 28})
    lines, _ = read_for_build(path, tmp_path / "m", recipe="items", input_format="text")
    assert lines == [line.split() for line in path.read_text().splitlines()]


@pytest.mark.parametrize("items", [range(12), ["#a", "#b", "#c", "#d"], ["a1", "b2", "c3", "44"]])
def test_baskets_of_three_stay_baskets(tmp_path, items):
    generator = random.Random(0)
    baskets = [[str(item) for item in generator.sample(items, 3)] for _ in range(200)]
    path = saved(tmp_path, "a.txt", "\n".join(map(" ".join, baskets)))
    assert read_for_build(path, tmp_path / "m", recipe="items")[0] == baskets
