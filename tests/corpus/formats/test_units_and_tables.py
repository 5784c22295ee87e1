import bz2
import gzip

import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distembed import InputError
from tests.corpora import read

BOOK = (
    'Mr. J. Doe went to\nTown. "Why?" he said,\ne.g. twice.\n \n'
    "It cost 3.5 pounds! Да. Нет, т. е. да.\n"
)
UNITS = {
    "line": [
        "mr j doe went to",
        "town why he said",
        "e g twice",
        "it cost 3 5 pounds да нет т е да",
    ],
    "paragraph": [
        "mr j doe went to town why he said e g twice",
        "it cost 3 5 pounds да нет т е да",
    ],
    "sentence": [
        "mr j doe went to town",
        "why he said e g twice",
        "it cost 3 5 pounds",
        "да",
        "нет т е да",
    ],
}


def lines(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content.encode())
    return [" ".join(line) for line in read(tmp_path / name, tmp_path / "m", **options)[0]]


@pytest.mark.mostly_slow
@pytest.mark.parametrize("size", [3, 7, 20, 10**6])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("unit", UNITS)
def test_units(tmp_path, unit, line_end, size):
    book = BOOK.replace("\n", line_end)
    assert lines(tmp_path, "book", book, unit=unit, partition_size=size) == UNITS[unit]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", 'id,text\n1,"Red, ""fox"""\n\n2,\n3,blue jay\n', {}),
        ("a.CSV", "My table\n\nID;Text\r\n1;red, fox\r\n3;blue jay", {}),
        ("table", "id,body\n1,red fox\n2,blue jay\n", {}),
        ("a.tsv", 'id\ttext\n1\t"red fox\n2\tblue jay"\n', {}),
        ("a.tsv", "1\tred fox\n2\tblue jay\n", {"text_field": "2"}),
        ("a.txt", "id\tnote\n1\tred fox\n2\tblue jay\n", {"text_field": "note"}),
        ("a.csv", "red, fox\nblue jay\n", {"input_format": "text"}),
    ],
)
def test_only_a_tables_text_is_read(tmp_path, name, content, options):
    assert lines(tmp_path, name, content, **options) == ["red fox", "blue jay"]


def test_prose_with_commas_is_no_table(tmp_path):
    assert lines(tmp_path, "a.txt", "Mind, body, soul\nand more") == ["mind body soul", "and more"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("a,b\nx,y\n", "a, b.*--text-field"), ('id,text\n1,ok\n2,"open\n', "Line 3")],
)
def test_unclear_tables_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        lines(tmp_path, "a.csv", content)


@pytest.mark.slow
@given(
    st.text("ab. \t\r\n\xa0é", max_size=80).map(lambda text: f"{text} Z"),
    st.integers(1, 30),
    st.sampled_from([None, "paragraph", "sentence"]),
)
def test_lines_do_not_depend_on_where_a_file_is_cut(tmp_path_factory, text, size, unit):
    path = tmp_path_factory.mktemp("cut") / "text"
    path.write_bytes(text.encode())
    cut, whole = (
        read(path, path.with_name(str(n)), partition_size=n, unit=unit) for n in (size, 10**6)
    )
    assert cut == whole


@pytest.mark.parametrize("compress", [bz2.compress, gzip.compress])
@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_a_table_that_is_read_from_its_end_may_be_compressed(tmp_path, write, compress):
    path = tmp_path / "table"
    write(pyarrow.table({"text": ["red fox", "jay"]}), path)
    path.write_bytes(compress(path.read_bytes()))
    assert read(path, tmp_path / "m")[0] == [["red", "fox"], ["jay"]]
