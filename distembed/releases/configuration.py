"""A rebuild's configuration file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from distembed.config import (
    BuildOptions,
    ModelOptions,
    Options,
    RceOptions,
    Resources,
    option_name,
    refuse_unknown,
)
from distembed.config.declarations import option
from distembed.config.extensions import EXPORTS
from distembed.corpus.files.toml import beside, options_in, read_toml
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.errors import InputError
from distembed.store.location import Location

Table = TypeVar("Table", bound=Options)


@dataclass(frozen=True)
class Policy(Options):
    """The `[release]` table."""

    keep: int = option(5, "Release", "Published releases to keep.", low=1)
    align: bool = option(True, "Release", "Rotate each release onto the current one.")
    max_corpus_shrink: float = option(0.1, "Release", "Share of tokens to lose.", low=0, high=1)
    max_vocabulary_shrink: float = option(0.1, "Release", "Share of words to lose.", low=0, high=1)
    require_convergence: bool = option(True, "Release", "Refuse a solver that stopped short.")
    max_drift: float | None = option(None, "Release", "Largest drift.", kind=float, low=0, high=2)
    max_changed: float | None = option(
        None, "Release", "Share of words that may change their meaning.", kind=float, low=0, high=1
    )


@dataclass(frozen=True)
class Gate(Options):
    """One `[[release.gate]]`."""

    file: str = option("", "Gate", "A file that `evaluate` reads.")
    encoding: str | None = option(None, "Gate", "Its encoding.", kind=str)
    min_score: float | None = option(None, "Gate", "The floor.", kind=float, low=-1, high=1)
    max_drop: float | None = option(None, "Gate", "The largest fall.", kind=float, low=0, high=2)
    min_coverage: float | None = option(None, "Gate", "Its floor.", kind=float, low=0, high=1)
    max_coverage_drop: float = option(
        0.1, "Gate", "Its largest fall, with max_drop.", low=0, high=1
    )


@dataclass(frozen=True)
class Monitor(Options):
    """The `[monitor]` table: files that every run replaces."""

    summary: str | None = option(None, "Monitor", "The summary, as JSON.", kind=str)
    prometheus: str | None = option(None, "Monitor", "Metrics in text format.", kind=str)


@dataclass(frozen=True)
class Guide:
    """The `[guide]` table."""

    synonyms: list[str]
    antonyms: list[str]
    wordnet: str | None
    teacher: str | None
    encoding: str | None


@dataclass(frozen=True)
class Config:
    """What to build and when to publish it, with every path resolved."""

    corpus: list[str]
    output: str
    options: ModelOptions
    resources: Resources
    policy: Policy
    gates: list[Gate]
    exports: list[str]
    monitor: Monitor
    guide: Guide | None

    @classmethod
    def read(
        cls, file: Location, resources: Mapping[str, Any], recipe: str | None = None
    ) -> Config:
        """Read the file. `resources` overrule its own, and `recipe` holds unless it names one."""
        content = read_toml(file)
        if "build" in content and "rce" in content:
            raise InputError(f"{file} has both [build] and [rce]. Keep one in each collection.")
        table, kind = ("rce", RceOptions) if "rce" in content else ("build", BuildOptions)
        names = kind.names() + Resources.names()
        declared = [f for f in fields(kind) + fields(Resources) if f.name in names]
        options = options_in(content, table, declared, file)
        given = {name: value for name, value in resources.items() if value is not None}
        if given.keys() & {"workers", "scheduler"}:  # Either says where to run.
            options |= {"workers": None, "scheduler": None}
        release = dict(_as_table(content.get("release", {}), "[release]", file))
        refuse_unknown(
            map(option_name, release), [*Policy.names(), "gate", "exports"], f" in {file}"
        )
        gates, exports = (
            release.pop("gate", []),
            _strings(release.pop("exports", []), "exports", file),
        )
        if unknown := set(exports) - EXPORTS.keys():
            raise InputError(f"'{min(unknown)}' in {file} is no format. Use {', '.join(EXPORTS)}.")
        corpus, output = (_strings(content.get(key), key, file) for key in ("corpus", "output"))
        if not corpus or len(output) != 1:
            raise InputError(f"{file} needs one 'output', and one or more paths in 'corpus'.")
        return cls(
            [beside(file, path) for path in corpus],
            beside(file, output[0]),
            with_word_lists(kind.pick({"recipe": recipe} | options)),
            Resources.pick(options | given),
            _table(Policy, release, "[release]", file),
            [_gate(gate, file) for gate in (gates if isinstance(gates, list) else [gates])],
            exports,
            _table(Monitor, content.get("monitor", {}), "[monitor]", file, *Monitor.names()),
            _guide(content["guide"], file) if "guide" in content else None,
        )


def _guide(content: Any, file: Location) -> Guide:
    given = dict(_as_table(content, "[guide]", file))
    refuse_unknown(given, [field.name for field in fields(Guide)], f" in [guide] of {file}")
    encoding = given.pop("encoding", None)
    paths = {
        key: [beside(file, path) for path in _strings(own, key, file)] for key, own in given.items()
    }
    if not any(paths.values()) or any(
        len(paths.get(key, ())) > 1 for key in ("wordnet", "teacher")
    ):
        raise InputError(f"[guide] in {file} needs lists, one 'wordnet' or one 'teacher'. Fix it.")
    wordnet, teacher = (next(iter(paths.get(key, ())), None) for key in ("wordnet", "teacher"))
    return Guide(paths.get("synonyms", []), paths.get("antonyms", []), wordnet, teacher, encoding)


def _gate(content: Any, file: Location) -> Gate:
    gate = _table(Gate, content, "[[release.gate]]", file, "file")
    if not gate.file or {gate.min_score, gate.max_drop, gate.min_coverage} == {None}:
        raise InputError(
            f"A gate in {file} is incomplete. Give 'file', and 'min_score', 'max_drop' or "
            "'min_coverage'."
        )
    return gate


def _table(kind: type[Table], content: Any, name: str, file: Location, *paths: str) -> Table:
    given = {option_name(key): value for key, value in _as_table(content, name, file).items()}
    refuse_unknown(given, kind.names(), f" in {name} of {file}")
    resolved = {key: beside(file, given[key]) for key in paths if isinstance(given.get(key), str)}
    try:
        return kind.pick(given | resolved)
    except InputError as error:  # These are keys, not flags.
        key, _, rest = str(error).partition(" ")
        raise InputError(f"In {name} of {file}, '{option_name(key)}' {rest}") from None


def _as_table(content: Any, name: str, file: Location) -> Mapping[str, Any]:
    if not isinstance(content, dict):
        raise InputError(f"{name} in {file} is not a table. Write {name} on a line of its own.")
    return content


def _strings(value: Any, key: str, file: Location) -> list[str]:
    listed = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and each for each in listed):
        place = ", above any table" if key in ("corpus", "output") else ""
        raise InputError(f"{file} needs '{key}' as text in quotes{place}. Write {key} = \"...\".")
    return listed
