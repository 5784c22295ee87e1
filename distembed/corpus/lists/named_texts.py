"""Queries or documents with their ids, as test collections publish them."""

import html
import re
from collections.abc import Iterable, Iterator
from functools import partial

from distembed.corpus.dialect_detection import find_dialect, read_table
from distembed.corpus.files.text_files import lines_of
from distembed.corpus.formats import smart
from distembed.corpus.formats.fields import BEIR_ID, ID_FIELDS
from distembed.corpus.lists.records import PLAIN_ID, KeyedRecord, json_records, table_records
from distembed.corpus.tables import Row, Table, is_named_as_table, title_key, unquoted
from distembed.errors import InputError
from distembed.store.location import Location

# The usual names of the text, the likeliest first.
_TEXT_FIELDS = (
    *("text", "query", "question", "contents", "body", "content", "sentence", "passage"),
    *("querytext", "questiontext", "document"),
)
# The names of a query's id, and of a document's, that come before the usual ones.
_QUERY_IDS = (BEIR_ID, "id", "qid", "queryid", "questionid", "topicid")
_DOCUMENT_IDS = (BEIR_ID, "id", "docid", "docno", "documentid", "corpusid", "passageid", "pid")
# Failing those, a column with such a title holds the ids, if no two are the same.
_OTHER_ID = re.compile(r".*id|num(ber)?|no|key|topic")

# TREC has topics, which are queries, in <top>, and documents in <DOC>.
_TREC_OPENING = re.compile(r"(?i)<(top|doc)\b")
_TREC_RECORD_START = re.compile(r"(?i)<(?:top|doc)>")
_TREC_ID = re.compile(r"(?i)<(?:num|docno)>\s*(?:number:)?\s*([^<\s]+)")
_TREC_TITLE = re.compile(r"(?i)<title>\s*(?:topic:)?([^<]*)")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")

# An id and its text.
NamedText = tuple[str, str]
# A line's number from 1, and its text.
NumberedLine = tuple[int, str]


class NamedTexts(dict[str, str]):
    """Texts by their ids. `is_beir` says whether the file was in BEIR's layout."""

    is_beir = False


def read_named_texts(
    location: Location, encoding: str | None = None, *, are_queries: bool = False
) -> NamedTexts:
    """Read JSON, SMART's or TREC's tags, a table, or bare lines.

    Records without ids count from 1, as `search` counts the rows that `embed` makes of them.
    """
    lines = list(lines_of(location, encoding))
    id_keys = [*(_QUERY_IDS if are_queries else _DOCUMENT_IDS), *map(title_key, ID_FIELDS)]
    texts = NamedTexts()
    records = json_records(location, lines)
    if records:
        is_array = next(filter(str.strip, lines)).lstrip().startswith("[")
        texts.is_beir = BEIR_ID in records[0].fields and not is_array
        named: Iterable[NamedText] = _from_records(location, records, id_keys)
    else:
        named = _parse(location, lines, id_keys, are_queries)
    for name, text in named:
        if name in texts:
            raise InputError(f"{location} has the id {name!r} twice. Make its ids unique.")
        texts[name] = text
    if not texts:
        raise InputError(f"{location} holds no text. Write one query or document a line.")
    return texts


def _parse(
    location: Location, lines: list[str], id_keys: list[str], are_queries: bool
) -> Iterable[NamedText]:
    """Tell a format other than JSON by the first lines, and read the file in it."""
    filled = [(number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        return []
    start = " ".join(line for _, line in filled[:3])
    if smart.OPENING.match(start):
        return _from_smart("\n".join(lines), are_queries)
    if _TREC_OPENING.match(start):
        return _from_trec(location, "\n".join(lines))
    table = read_table(location, lines, partial(_is_header, is_named_as_table(location)))
    if table:
        return _from_table(table, id_keys)
    return _from_untitled(location, lines, filled)


# JSON, and tables with a header


def _is_header(is_table: bool, keys: list[str]) -> bool:
    """A header names a text, and also an id or an index unless the file is named as a table."""
    if not keys or re.search(r"\d", keys[0]) or set(keys).isdisjoint(_TEXT_FIELDS):
        return False
    return is_table or any(key in ("", "docno") or _OTHER_ID.fullmatch(key) for key in keys)


def _from_table(table: Table, id_keys: list[str]) -> Iterator[NamedText]:
    records = table_records(table, table.dialect.titles)
    other_keys = []
    for key in filter(_OTHER_ID.fullmatch, table.dialect.keys):
        if len({record.fields.get(key) for record in records}) == len(records):
            other_keys.append(key)
    return _from_records(table.location, records, id_keys + other_keys)


def _from_records(
    location: Location, records: list[KeyedRecord], id_keys: list[str]
) -> Iterator[NamedText]:
    """Yield each record's id, and its text after any title."""
    for position, record in enumerate(records, 1):
        text = record.first_value(_TEXT_FIELDS)
        if not isinstance(text, str):
            raise InputError(
                f"{record.place} of {location} has no field 'text' or 'query'. Add one."
            )
        name = record.first_value(id_keys)
        if name is None:
            name = position
        if name == "":
            raise InputError(f"{record.place} of {location} has no id. Add one.")
        title = record.fields.get("title") or ""
        yield str(name).strip(), f"{title} {text}".strip()


# Lines without a header


def _from_untitled(
    location: Location, lines: list[str], filled: list[NumberedLine]
) -> list[NamedText]:
    """Read an id and a text from each line, or else number the lines."""
    if "\t" in filled[0][1]:
        named = list(_from_tabbed_lines(location, filled))
    else:
        dialect = find_dialect(location, lines, fit=_is_id_and_text)
        rows = Table.of(location, lines, dialect).rows
        is_table = is_named_as_table(location)
        has_ids = _rows_have_ids(rows, is_table)
        if not has_ids and not (is_table and dialect.width > 1):
            return [(str(number), unquoted(line) if is_table else line) for number, line in filled]
        if not has_ids or any(len(row.fields) != 2 or row.has_bad_quotes for row in rows):
            raise _unclear_columns(location, rows[0].line)
        named = [(row.fields[0], row.fields[1]) for row in rows]

    # Where every other id has a digit, a first one without is a header that we do not know.
    has_digit = [bool(re.search(r"\d", name)) for name, _ in named]
    if len(named) > 1 and not has_digit[0] and all(has_digit[1:]):
        raise _unclear_columns(location, filled[0][1])
    return named


def _rows_have_ids(rows: list[Row], is_table: bool) -> bool:
    """Half the rows must start with an id. Unless the file `is_table`, none may read as prose."""
    with_id = [row for row in rows if _is_id_and_text(row.fields)]
    if 2 * len(with_id) < len(rows):
        return False
    if is_table:
        return True
    is_prose = any(row.line.startswith(f"{row.fields[0]}, ") for row in with_id)
    return len(rows) > 1 and not is_prose


def _is_id_and_text(fields: list[str]) -> bool:
    return len(fields) > 1 and PLAIN_ID.fullmatch(fields[0]) is not None


def _from_tabbed_lines(location: Location, lines: list[NumberedLine]) -> Iterator[NamedText]:
    for number, line in lines:
        name, tab, text = line.partition("\t")
        if not tab:
            raise InputError(f"Line {number} of {location} has no tab after an id. Add one.")
        yield unquoted(name.strip()), unquoted(text)


def _unclear_columns(location: Location, line: str) -> InputError:
    return InputError(
        f"{location} starts with {line[:80]!r}, and it is unclear what its columns hold. Give it "
        "a header that calls them 'id' and 'text', and quote any text that holds the separator."
    )


# Tagged records


def _from_smart(content: str, are_queries: bool) -> Iterator[NamedText]:
    """Yield each record under its ".I" label.

    Cranfield's queries are the exception. Their labels, 001, 002, 004 and so on, are told by
    their leading zeros, and its judgements number them by position.
    """
    records = list(smart.smart_records(content))
    by_position = are_queries and any(re.match(r"0\d", label) for label, _ in records)
    for position, (label, text) in enumerate(records, 1):
        number = position if by_position else int(label)
        yield str(number), text


def _from_trec(location: Location, content: str) -> Iterator[NamedText]:
    """Yield each topic's title, or all of each document but its number."""
    for record in _TREC_RECORD_START.split(content)[1:]:
        id_tag = _TREC_ID.search(record)
        if id_tag is None:
            raise InputError(f"A record of {location} has no <num> or <DOCNO>. Add one.")
        is_topic = "<num>" in id_tag[0].lower()
        title = _TREC_TITLE.search(record) if is_topic else None
        text = title[1] if title else _TAG.sub(" ", record.replace(id_tag[0], ""))
        yield id_tag[1], " ".join(html.unescape(text).split())
