"""Declaring an option once, and checking values against the declaration."""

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

WordList = str | os.PathLike[str] | Iterable[str]
FrequencyRange = tuple[float, float]


def option(default: Any, group: str, text: str, **rules: Any) -> Any:
    """Declare an option. The rules are `kind`, `choices`, `low` and `high`."""
    return field(
        default=default, metadata={"group": group, "help": text, "kind": type(default)} | rules
    )


def flag(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def option_name(spelling: str) -> str:
    """Return an option's name in Python, given as a flag or a key."""
    name = spelling.strip().lstrip("-").replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass(frozen=True)
class Options:
    """A set of options whose values are checked against their declarations."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            if (value := getattr(self, declared.name)) is not None:
                object.__setattr__(self, declared.name, _checked(declared, value))

    @classmethod
    def names(cls) -> list[str]:
        return [declared.name for declared in fields(cls)]

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """Build from this class's share of some options. None stands for the default."""
        return cls(**{name: given[name] for name in cls.names() if given.get(name) is not None})

    def subset(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


def refuse_unknown(given: Iterable[str], known: Iterable[str], where: str = "") -> None:
    """Raise for a mistyped option, naming the nearest one."""
    known = list(known)
    for name in given:
        if name not in known:
            if "dim" in known and (answer := counterpart(name)):
                advice = answer if " " in answer else f"Here it is called '{answer}'."
                raise InputError(f"'{name}' is not an option{where}. {advice}")
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            raise InputError(f"'{name}' is not an option{where}. Did you mean '{nearest}'?")


def _checked(declared: Field[Any], value: Any) -> Any:
    name, rules = flag(declared.name), declared.metadata
    if declared.name == "tokeniser" and callable(value):
        return value
    if rules["kind"] in _PARSERS:
        return _PARSERS[rules["kind"]](name, value)
    if "choices" in rules and value not in rules["choices"]:
        raise InputError(f"{name} cannot be {value!r}. Choose from {', '.join(rules['choices'])}.")
    accepted, noun = _KINDS[rules["kind"]]
    if not isinstance(value, accepted) or isinstance(value, bool) != (rules["kind"] is bool):
        raise InputError(f"{name} cannot be {value!r}. Give {noun}.")
    if "low" in rules:
        low, high = rules["low"], rules.get("high", math.inf)
        if not (low <= value <= high and math.isfinite(value)):
            span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
            raise InputError(f"{name} cannot be {value}. Give {noun} {span}.")
    return rules["kind"](value)


def _band(name: str, value: Any) -> FrequencyRange:
    try:
        low, high = map(float, value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 <= low <= high <= 1:
        raise InputError(f"{name} cannot be {value}. Give LOW HIGH, with 0 <= LOW <= HIGH <= 1.")
    return low, high


def _size(name: str, value: Any) -> int:
    form = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *(?:([kmgt])(i?))?b?", str(value).lower())
    if not form or float(form[1]) == 0:
        raise InputError(f"{name} cannot be {value!r}. Give a size such as 500MB or 4GiB.")
    power = " kmgt".index(form[2] or " ")
    return math.ceil(float(form[1]) * (1024 if form[3] else 1000) ** power)


def _words(name: str, value: Any) -> str | tuple[str, ...]:
    if isinstance(value, str | os.PathLike):
        return str(value)
    words = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(word, str) for word in words):
        raise InputError(f"{name} cannot be {value!r}. Give a file's path or a list of words.")
    return tuple(sorted(words))


def _depth(name: str, value: Any) -> str | int:
    if value in ("full", "adaptive"):
        return str(value)
    if not (str(value).isdecimal() and 1 <= int(value) <= 64):
        raise InputError(f"{name} cannot be {value!r}. Give full, adaptive, or 1 to 64.")
    return int(value)


_PARSERS: dict[Any, Callable[[str, Any], Any]] = {
    "band": _band,
    "size": _size,
    "words": _words,
    "depth": _depth,
}
_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
}


# Names in lower case and without separators. An answer is an option, or a reason.
_ANSWERS = {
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
COUNTERPARTS = {name: answer for names, answer in _ANSWERS.items() for name in names.split()}


def counterpart(name: str) -> str | None:
    return COUNTERPARTS.get(name.lower().replace("_", "").replace("-", ""))
