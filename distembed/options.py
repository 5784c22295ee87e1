"""Options and named recipes, declared once for Python, flags and TOML."""

import codecs
import difflib
import math
import numbers
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, Self

from distembed.errors import InputError

WordList = str | os.PathLike[str] | Iterable[str]
Band = tuple[float, float]
DISTANCE_MEASURES = ("hellinger-distance", "euclidean")

_CLASSICAL = {
    "window_shape": "flat",
    "subsample": 0.0,
    "directional": 0,
    "max_contexts": 0,
    "totals": "corpus",
    "smoothing": 1.0,
    "mass": "equal",
    "exponent": 0.5,
    "subwords": False,
}
_PAPER = _CLASSICAL | {"target_band": (1e-6, 1.0), "context_band": (1e-6, 1e-5)}
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "tf-cosine": _PAPER | {"weight": "tf"},
    "cp-cosine": _PAPER | {"weight": "cp"},
    "pmi-cosine": _PAPER | {"weight": "pmi"},
    "tf-hellinger": _PAPER | {"weight": "tf", "measure": "hellinger"},
    "cp-hellinger": _PAPER | {"weight": "cp", "measure": "hellinger"},
    "hpca": _CLASSICAL
    | {"weight": "tf", "measure": "hellinger", "max_contexts": 10_000, "centre": False},
    "ppmi-svd": _CLASSICAL
    | {"weight": "ppmi", "totals": "pairs", "smoothing": 0.75}
    | {"measure": "dot", "exponent": 0.25, "centre": False},
}


def option(default: Any, group: str, text: str, **rules: Any) -> Any:
    """Declare an option. The rules are `kind`, `choices`, `low` and `high`."""
    return field(
        default=default, metadata={"group": group, "help": text, "kind": type(default)} | rules
    )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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


@dataclass(frozen=True)
class Resources(Options):
    """Where and with what a job runs. None of these changes its result."""

    workers: int | None = option(
        None, "Resources", "Threads of a local run; by default one per core.", kind=int, low=1
    )
    memory: int | None = option(
        None, "Resources", "Budget of a local run, such as 4GB; by default half.", kind="size"
    )
    scheduler: str | None = option(
        None, "Resources", "Address of a Dask scheduler to run on.", kind=str
    )
    partition_size: int = option(4 << 20, "Resources", "Bytes of text per task.", kind="size")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler and self.workers:
            raise InputError("--workers is for local runs. Leave it out when using --scheduler.")


@dataclass(frozen=True)
class TextOptions(Options):
    """How files are read and split into tokens."""

    encoding: str | None = option(
        None, "Text", "Encoding of files without a byte order mark; by default UTF-8.", kind=str
    )
    text_field: str | None = option(None, "Text", "The field that holds the text.", kind=str)
    tokeniser: str | Callable[[str], Iterable[str]] = option(
        "words",
        "Text",
        "Take runs of letters and digits, or split on white space only.",
        choices=("words", "whitespace"),
    )
    keep_case: bool = option(False, "Text", "Do not lower-case the text.")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            b"".decode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is unknown. Try utf-8, cp1252 or utf-16-le."
            ) from None


@dataclass(frozen=True)
class VocabularyOptions(TextOptions):
    """Which lines and words of a corpus count."""

    dedupe: bool = option(False, "Text", "Drop each line whose tokens repeat an earlier line's.")
    phrases: bool = option(False, "Text", "Join pairs of words that act as one, as in new_york.")
    phrase_threshold: float = option(
        0.5, "Text", "Least normalised PMI of a phrase.", low=-1, high=1
    )
    min_count: int = option(5, "Vocabulary", "Ignore words seen fewer times.", low=1)
    max_vocab: int = option(0, "Vocabulary", "Keep this many words at most; 0 for all.", low=0)
    stop_words: WordList | None = option(
        None, "Vocabulary", "File of words to ignore, one a line.", kind="words"
    )
    word_list: WordList | None = option(
        None, "Vocabulary", "File of the only words to get vectors, one a line.", kind="words"
    )
    target_band: Band = option(
        (0.0, 1.0), "Vocabulary", "Range of count / tokens for words with vectors.", kind="band"
    )
    context_band: Band = option(
        (0.0, 1.0), "Vocabulary", "Range of count / tokens for contexts.", kind="band"
    )
    max_contexts: int = option(
        32_768, "Vocabulary", "Keep this many context words at most; 0 for all.", low=0
    )


@dataclass(frozen=True)
class BuildOptions(VocabularyOptions):
    """Everything that decides a model's vectors. The defaults are the default recipe."""

    recipe: str = option("default", "Main", "A named set of defaults.", choices=tuple(RECIPES))
    dim: int = option(100, "Main", "Length of the vectors.", low=1, high=4096)
    window: int = option(5, "Main", "Contexts on each side of a word.", low=1, high=1000)
    seed: int = option(0, "Main", "Seed of subsampling and the solver.", low=0, high=2**63 - 1)
    window_shape: str = option(
        "linear",
        "Counting",
        "How a context's count falls with its distance.",
        choices=("linear", "harmonic", "flat"),
    )
    subsample: float = option(
        1e-4, "Counting", "Thin out words above this frequency; 0 for none.", low=0, high=1
    )
    directional: int = option(
        1, "Counting", "Window of extra left and right contexts; 0 for none.", low=0, high=1000
    )
    weight: str = option(
        "soft-pmi",
        "Similarity",
        "What replaces each count.",
        choices=("soft-pmi", "tf", "cp", "pmi", "ppmi", "sppmi"),
    )
    totals: str = option(
        "pairs",
        "Similarity",
        "Take PMI's probabilities from the counted pairs or from corpus frequencies.",
        choices=("pairs", "corpus"),
    )
    smoothing: float = option(0.8, "Similarity", "Power of PMI's context totals.", low=0, high=1)
    shift: float = option(5.0, "Similarity", "The k of shifted PPMI.", low=1e-6)
    measure: str = option(
        "cosine",
        "Similarity",
        "How two rows are compared.",
        choices=("cosine", "hellinger", "dot", *DISTANCE_MEASURES),
    )
    mass: str = option(
        "length",
        "Similarity",
        "Weigh each word by its row's squared length, or all alike.",
        choices=("length", "equal"),
    )
    centre: bool = option(True, "Similarity", "Centre the similarity matrix.")
    similarity: str = option(
        "implicit",
        "Similarity",
        "Never form the similarity matrix, or write it to the model.",
        choices=("implicit", "stored"),
    )
    solver: str = option("lanczos", "Solver", "The eigensolver.", choices=("lanczos", "randomized"))
    tolerance: float | None = option(
        None,
        "Solver",
        "Largest relative residual; by default 0.01, or 0.0001 up to 20,000 words.",
        kind=float,
        low=1e-7,
        high=1,
    )
    max_steps: int = option(100, "Solver", "Products with the matrix before giving up.", low=1)
    exponent: float = option(
        0.0, "Solver", "Power of the eigenvalue that scales each dimension.", low=-2, high=2
    )
    subwords: bool = option(True, "Subwords", "Blend in what a word's spelling predicts.")
    subword_mix: float = option(4.0, "Subwords", "Weight of that prediction.", low=0)
    max_ngrams: int = option(262_144, "Subwords", "Most character n-grams to keep.", low=1)

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        chosen = {name: value for name, value in given.items() if value is not None}
        recipe = cls(recipe=chosen.get("recipe", "default")).recipe
        return super().pick(RECIPES[recipe] | chosen)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight == "pmi" and self.measure.startswith("hellinger"):
            raise InputError(
                "The Hellinger measures need weights of 0 or more, and PMI can be negative. "
                "Use --weight ppmi or --measure cosine."
            )
        if self.measure in DISTANCE_MEASURES and self.similarity != "stored":
            raise InputError(
                f"--measure {self.measure} is not an inner product. Add --similarity stored."
            )


def refuse_unknown(given: Iterable[str], known: Iterable[str], where: str = "") -> None:
    """Raise for a mistyped option, naming the nearest one."""
    known = list(known)
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            raise InputError(f"'{name}' is not an option{where}. Did you mean '{nearest}'?")


def parse_toml(text: str, origin: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{origin} is not valid TOML: {error}. Mend that line.") from None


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


def _band(name: str, value: Any) -> Band:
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


_PARSERS: dict[Any, Callable[[str, Any], Any]] = {"band": _band, "size": _size, "words": _words}
_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
}
