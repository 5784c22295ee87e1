"""Declaring an option once, and checking values against the declaration.

An option is a field of a frozen dataclass that derives from `Options`. The command line builds its
flags and its help from those fields, and Python keywords and TOML keys are checked against them.
"""

from __future__ import annotations

import difflib
import keyword
import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, Self

from distembed.errors import InputError

# The path of a file with one word on each line, or the words themselves.
WordList = str | os.PathLike[str] | Iterable[str]
# The lowest and the highest count / tokens.
FrequencyRange = tuple[float, float]

# For each plain kind of option: the values that it accepts, and what a message calls them.
_PLAIN_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
}
# A size in lower case, such as 500mb, 4gib or 1e9.
_SIZE = re.compile(r"(?P<number>\d+\.?\d*(?:e\+?\d+)?) *(?:(?P<prefix>[kmgt])(?P<binary>i?))?b?")
_LARGEST_NUMBER = 1e30  # Far past any real size, and far from overflowing.
_POWER_OF_PREFIX = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}

# The options of gensim, word2vec, fastText and GloVe, in lower case and without separators. Each
# has the name of our option, or else a sentence that says why there is none.
_COUNTERPARTS = {
    "vectorsize size dim nocomponents": "dim",
    "window ws windowsize": "window",
    "mincount": "min_count",
    "sample t": "subsample",
    "thread threads": "workers",
    "memory": "memory",
    "seed": "seed",
    "maxfinalvocab maxvocabsize maxvocab": "max_vocab",
    "bucket": "max_ngrams",
    "trimrule": "word_list",
    "shrinkwindows distanceweighting": "window_shape",
    "nsexponent": "smoothing",
    "output savefile": "output",
    "sentences corpusiterable": "texts",
    "corpusfile train input inputfile": "The corpus is the first argument.",
    "epochs epoch iter": "The text is counted once, and --refine's passes need no tuning.",
    "sg cbow hs cbowmean loss model": "There is one method; --recipe chooses among its variants.",
    "negative neg": "Every unseen pair counts, so none is sampled.",
    "alpha minalpha lr eta lrupdaterate xmax gradclip": "There is no rate or weighting to tune.",
    "minn maxn wordngrams": "Subwords have 4 to 6 characters; --no-subwords turns them off.",
    "batchwords hashfxn sortedvocab nullword": "Results repeat exactly, and words are sorted.",
    "computeloss callbacks verbose debug": "Stages are logged, and the model's info has the loss.",
    "binary": "`distembed export` writes other tools' formats.",
    "savevocab readvocab vocabfile": "The model keeps its vocabulary; --word-list limits it.",
    "pretrainedvectors": "`distembed guide --teacher` borrows from other vectors.",
    "classes": "`distembed cluster` groups the words.",
    "symmetric": "Windows are symmetric, and --directional adds left and right contexts.",
}


def option(default: Any, group: str, text: str, **rules: Any) -> Any:
    """Declare an option, as a field of a dataclass.

    Parameters
    ----------
    group, text
        Its panel in `--help`, and its line there.
    **rules
        `kind` is bool, int, float or str; or "band", "size", "words" or "depth". By default it is
        the type of the default. `choices` lists the values allowed, and `low` and `high` bound a
        number. `metavar` names the value in `--help`. With `omit_unset`, the option is in no
        fingerprint while it is None, so that stages which were stored without it are reused.
    """
    metadata = {"group": group, "help": text, "kind": type(default), **rules}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    """A set of options whose values are checked against their declarations."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is not None:
                # The class is frozen, so plain assignment would be refused.
                object.__setattr__(self, declared.name, _checked(declared, value))

    @classmethod
    def names(cls) -> list[str]:
        """Return the names of the options that a user may give."""
        return [declared.name for declared in fields(cls)]

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """Take this class's options from among others. None stands for the default."""
        values = {name: given[name] for name in cls.names() if given.get(name) is not None}
        return cls(**values)

    def subset(self, *names: str) -> dict[str, Any]:
        """Return the values of some options, by name, but not those that `omit_unset` omits."""
        omitted = {
            declared.name
            for declared in fields(self)
            if declared.metadata.get("omit_unset") and getattr(self, declared.name) is None
        }
        return {name: getattr(self, name) for name in names if name not in omitted}


# Names


def flag(name: str) -> str:
    """Return an option's flag: `--min-count` for `min_count`, and `--lambda` for `lambda_`."""
    return "--" + name.rstrip("_").replace("_", "-")


def option_name(spelling: str) -> str:
    """Return an option's name in Python, given as a flag or a key."""
    name = spelling.strip().lstrip("-").replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


def refuse_unknown(given: Iterable[str], known: Iterable[str], where: str = "") -> None:
    """Raise for a name that is not known. `where` goes into the message, as in " of [build]"."""
    known = list(known)
    for name in given:
        if name not in known:
            raise InputError(f"'{name}' is not an option{where}. {_advice(name, known)}")


def _advice(name: str, known: list[str]) -> str:
    # Other tools' options are those of training, so they are looked up only where we train too.
    answer = counterpart(name) if "dim" in known else None
    if answer is None:
        [nearest] = difflib.get_close_matches(name, known, n=1, cutoff=0)
        return f"Did you mean '{nearest}'?"
    is_sentence = " " in answer
    return answer if is_sentence else f"Here it is called '{answer}'."


def counterpart(name: str) -> str | None:
    """For another tool's option, return ours, or a sentence that says why there is none."""
    bare_name = name.lower().replace("_", "").replace("-", "")
    for names, answer in _COUNTERPARTS.items():
        if bare_name in names.split():
            return answer
    return None


# Values. Each function takes the option's flag, for its message, and returns the value to keep.


def _checked(declared: Field[Any], value: Any) -> Any:
    if declared.name == "tokeniser" and callable(value):
        return value
    name = flag(declared.name)
    rules = declared.metadata
    if rules["kind"] in _PARSERS:
        parse = _PARSERS[rules["kind"]]
        return parse(name, value)
    return _plain_value(name, value, rules)


def _plain_value(name: str, value: Any, rules: Mapping[str, Any]) -> Any:
    if "choices" in rules and value not in rules["choices"]:
        raise InputError(f"{name} cannot be {value!r}. Choose from {', '.join(rules['choices'])}.")
    kind = rules["kind"]
    accepted, noun = _PLAIN_KINDS[kind]
    # Python takes a bool for a number.
    is_misplaced_bool = isinstance(value, bool) and kind is not bool
    if not isinstance(value, accepted) or is_misplaced_bool:
        raise InputError(f"{name} cannot be {value!r}. Give {noun}.")
    if "low" in rules:
        low = rules["low"]
        high = rules.get("high", math.inf)
        if not (low <= value <= high and math.isfinite(value)):
            bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
            raise InputError(f"{name} cannot be {value}. Give {noun} {bounds}.")
    return kind(value)


def _parse_band(name: str, value: Any) -> FrequencyRange:
    try:
        low, high = map(float, value)
        is_valid = 0 <= low <= high <= 1
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise InputError(f"{name} cannot be {value}. Give LOW HIGH, with 0 <= LOW <= HIGH <= 1.")
    return low, high


def _parse_size(name: str, value: Any) -> int:
    """Return a number of bytes."""
    match = _SIZE.fullmatch(str(value).lower())
    if not match or not 0 < float(match["number"]) < _LARGEST_NUMBER:
        raise InputError(f"{name} cannot be {value!r}. Give a size such as 500MB or 4GiB.")
    base = 1024 if match["binary"] else 1000
    unit = base ** _POWER_OF_PREFIX[match["prefix"]]
    return math.ceil(float(match["number"]) * unit)


def _parse_words(name: str, value: Any) -> str | tuple[str, ...]:
    """Return a path as a string, and words as a sorted tuple."""
    if isinstance(value, str | os.PathLike):
        return str(value)
    words = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(word, str) for word in words):
        raise InputError(f"{name} cannot be {value!r}. Give a file's path or a list of words.")
    return tuple(sorted(words))


def _parse_depth(name: str, value: Any) -> str | int:
    if value in ("full", "adaptive"):
        return str(value)
    if not (str(value).isdecimal() and 1 <= int(value) <= 64):
        raise InputError(f"{name} cannot be {value!r}. Give full, adaptive, or 1 to 64.")
    return int(value)


# The kinds of option that are not a plain type.
_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "band": _parse_band,
    "size": _parse_size,
    "words": _parse_words,
    "depth": _parse_depth,
}
