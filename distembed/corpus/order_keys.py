"""The values of --order-by, as strings of bytes that sort as the values do.

A key depends on its value alone, so keys of different files and partitions can be compared, if all
are of one kind. A number or a time is its whole part and then its fraction, both big-endian, so
integers of 64 bits and nanoseconds stay exact. Other text is its UTF-8.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

from distembed.corpus.reading import statistics

# The kinds of key, as messages name them.
_NUMBERS = "numbers"
_LOCAL_TIMES = "dates or times without a zone"
_ZONED_TIMES = "times with a zone"
_CLOCK_TIMES = "times of day"
_TEXT = "other text"

_NUMERIC_KEY = np.dtype([("whole", ">u8"), ("fraction", ">f8")])
_LONGEST_TEXT_KEY = 48
_NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

_INTEGER = r"-?[0-9]{1,19}"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
# A float holds every whole number of so many digits.
_SHORT_DECIMAL = r"-?[0-9]{1,15}(\.[0-9]+)?"
_ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?(?:[T ](\d\d?)(.*))?")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?")
_FRACTION_OF_SECOND = re.compile(r"[.,](\d{1,9})")
# Dates and numbers in local styles, which would sort wrongly as text.
_UNCLEAR = re.compile(
    r"(?i)\W*\d{1,4}[-/.,: ](?!w\d\d|q\d)|\W+\d"
    r"|.*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d"
)


class UnclearKeyError(Exception):
    """A value has no sure place in an order. The message completes "The value ..."."""

    def __init__(self, value: str, problem: str) -> None:
        super().__init__(f"{value[: 2 * _LONGEST_TEXT_KEY]!r} {problem}")


def order_keys(column: Any, tally: Counter[str]) -> np.ndarray:
    """Return a key for each value of an Arrow array without nulls, and count them by kind."""
    column = _typed(column)
    if pyarrow.types.is_timestamp(column.type):
        kind = _ZONED_TIMES if column.type.tz else _LOCAL_TIMES
        tick = _NANOSECONDS_IN[column.type.unit]
        seconds, ticks = np.divmod(column.cast("int64").to_numpy(), 10**9 // tick)
        keys = _numeric_keys(seconds, ticks * tick)
    elif column.type == pyarrow.int64():
        kind = _NUMBERS
        keys = _numeric_keys(column.to_numpy(), 0)
    elif column.type == pyarrow.float64():
        kind = _NUMBERS
        keys = _numeric_keys(*np.divmod(column.to_numpy(), 1))
    else:
        return _keys_one_by_one(column, tally)
    tally[statistics.ORDER_KEYS + kind] += len(keys)
    return keys


def _typed(column: Any) -> Any:
    """Return timestamps, int64 or float64 if Arrow can convert all values exactly, else strings."""
    if pyarrow.types.is_timestamp(column.type) or column.type == pyarrow.int64():
        return column
    if column.type == pyarrow.float64() and np.abs(column.to_numpy()).max() < 2**63:
        return column
    strings = column.cast(pyarrow.string())
    attempts = [
        (_INTEGER, pyarrow.int64()),
        (_SHORT_DECIMAL, pyarrow.float64()),
        (f"{_ISO_DATE}.*", pyarrow.timestamp("ns")),
        (f"{_ISO_DATE}.*", pyarrow.timestamp("ns", "UTC")),
    ]
    for pattern, data_type in attempts:
        if not re.fullmatch(pattern, strings[0].as_py()):
            continue
        matches = pyarrow.compute.match_substring_regex(strings, f"^{pattern}$")
        if pyarrow.compute.all(matches).as_py():
            with suppress(pyarrow.ArrowInvalid):
                return strings.cast(data_type)
    return strings


def _numeric_keys(whole: Any, fraction: Any) -> np.ndarray:
    """With its sign bit flipped an integer sorts as its bytes do, and so does a positive float."""
    keys = np.empty(len(whole), _NUMERIC_KEY)
    keys["whole"] = np.asarray(whole, np.int64).view(np.uint64) ^ np.uint64(1 << 63)
    keys["fraction"] = fraction
    return keys.view(f"S{_NUMERIC_KEY.itemsize}")


def _keys_one_by_one(strings: Any, tally: Counter[str]) -> np.ndarray:
    encoded = strings.dictionary_encode()
    indices = encoded.indices.to_numpy()
    keys = []
    counts = np.bincount(indices).tolist()
    for value, count in zip(encoded.dictionary.to_pylist(), counts, strict=True):
        kind, key = _key_of(value)
        keys.append(key)
        tally[statistics.ORDER_KEYS + kind] += count
    return np.array(keys)[indices]


def _key_of(value: str) -> tuple[str, bytes]:
    """Return one value's kind and key."""
    if re.fullmatch(_NUMBER, value):
        number = int(value) if re.fullmatch(_INTEGER, value.removeprefix("+")) else float(value)
        if not math.isfinite(number) or not -(2**63) <= number < 2**63:
            raise UnclearKeyError(value, "is too large a number")
        return _NUMBERS, _numeric_key(*divmod(number, 1))

    clock = _CLOCK.fullmatch(value)
    if clock:
        hours, minutes, seconds = map(float, clock.groups("0"))
        return _CLOCK_TIMES, _numeric_key(*divmod(3600 * hours + 60 * minutes + seconds, 1))

    date = _YEAR_FIRST.fullmatch(value)
    if date:
        with suppress(ValueError, OverflowError):
            return _time_key(date)

    if _UNCLEAR.match(value):
        raise UnclearKeyError(value, "is neither a plain number nor a date with its year first")
    if len(value.encode()) > _LONGEST_TEXT_KEY:
        raise UnclearKeyError(value, f"is longer than {_LONGEST_TEXT_KEY} bytes")
    return _TEXT, value.encode()


def _time_key(date: re.Match[str]) -> tuple[str, bytes]:
    year, month, day, hour, rest = date.groups("")
    rest = rest.replace(" UTC", "Z")
    time = datetime.fromisoformat(f"{year}-{month:0>2}-{day or '1':0>2}T{hour:0>2}{rest}")
    kind = _ZONED_TIMES if time.tzinfo else _LOCAL_TIMES
    seconds = time.replace(microsecond=0, tzinfo=time.tzinfo or UTC).timestamp()
    # `datetime` has no nanoseconds.
    fraction = _FRACTION_OF_SECOND.search(rest)
    nanoseconds = int(fraction[1].ljust(9, "0")) if fraction else 0
    return kind, _numeric_key(seconds, nanoseconds)


def _numeric_key(whole: float, fraction: float) -> bytes:
    return _numeric_keys([int(whole)], fraction).tobytes()
