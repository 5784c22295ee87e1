"""A rebuild's configuration file: its tables as classes, and how they are read and checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.toml import options_in, read_toml, resolve_relative
from distembed.corpus.given_texts import pick_text_options
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.errors import InputError
from distembed.store.location import Location

Table = TypeVar("Table", bound=Options)


@dataclass(frozen=True)
class Config:
    """What to build and when to publish it, with every path resolved.

    Attributes
    ----------
    corpus, output
        The text, and the collection's folder or URL.
    options, resources
        The `[build]` or `[rce]` table.
    policy, gates, exports
        The `[release]` table. `exports` are names of formats.
    monitor, guide
        The tables of those names.
    """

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
        cls,
        file: Location,
        resources: Mapping[str, Any],
        recipe: str | None = None,
        files: Sequence[SourceFile] = (),
    ) -> Config:
        """Read the file. `resources` overrule its own, and `recipe` holds unless it names one.

        Once the corpus's `files` are known, they decide the defaults that depend on them.
        """
        content = read_toml(file)
        options_class, options = _read_model_table(content, file)
        policy, gates, exports = _read_release_table(content.get("release", {}), file)

        corpus = _as_strings(content.get("corpus"), "corpus", file)
        output = _as_strings(content.get("output"), "output", file)
        if not corpus or len(output) != 1:
            raise InputError(f"{file} needs one 'output', and one or more paths in 'corpus'.")

        monitor = content.get("monitor", {})
        return cls(
            corpus=[resolve_relative(file, path) for path in corpus],
            output=resolve_relative(file, output[0]),
            options=with_word_lists(
                pick_text_options(options_class, {"recipe": recipe, **options}, files)
            ),
            resources=_overruled_resources(options, resources),
            policy=policy,
            gates=gates,
            exports=exports,
            monitor=_read_table(Monitor, monitor, "[monitor]", file, path_keys=Monitor.names()),
            guide=_read_guide(content["guide"], file) if "guide" in content else None,
        )


@dataclass(frozen=True)
class Policy(Options):
    """The `[release]` table."""

    keep: int = option(5, "Release", "Published releases to keep.", low=1)
    align: bool = option(True, "Release", "Rotate each release onto the current one.")
    refit_after: float = option(
        0.0, "Release", "Publish updates until the corpus has grown by this share.", low=0
    )
    max_corpus_shrink: float = option(0.1, "Release", "Share of tokens to lose.", low=0, high=1)
    max_vocabulary_shrink: float = option(0.1, "Release", "Share of words to lose.", low=0, high=1)
    require_convergence: bool = option(True, "Release", "Refuse a solver that stopped short.")
    max_drift: float | None = option(None, "Release", "Largest drift.", kind=float, low=0, high=2)
    max_changed: float | None = option(
        None, "Release", "Share of words that may change their meaning.", kind=float, low=0, high=1
    )


@dataclass(frozen=True)
class Gate(Options):
    """One `[[release.gate]]`: a benchmark, and what a release must achieve on it."""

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

    @property
    def paths(self) -> list[str]:
        return [path for path in (self.summary, self.prometheus) if path]


@dataclass(frozen=True)
class Guide:
    """The `[guide]` table: the arguments of `guide`, which then follows every build."""

    synonyms: list[str]
    antonyms: list[str]
    wordnet: str | None
    teacher: str | None
    encoding: str | None


def _read_model_table(
    content: Mapping[str, Any], file: Location
) -> tuple[type[ModelOptions], dict[str, Any]]:
    """Return the class of options that the file's method takes, and the values that it gives."""
    if "build" in content and "rce" in content:
        raise InputError(f"{file} has both [build] and [rce]. Keep one in each collection.")
    table = "rce" if "rce" in content else "build"
    options_class = RceOptions if table == "rce" else BuildOptions
    names = options_class.names() + Resources.names()
    declared = [field for field in fields(options_class) + fields(Resources) if field.name in names]
    return options_class, options_in(content, table, declared, file)


def _overruled_resources(in_file: Mapping[str, Any], given: Mapping[str, Any]) -> Resources:
    given = {name: value for name, value in given.items() if value is not None}
    chosen = dict(in_file)
    # Either of these says where to run, so either one overrules both of the file's.
    if "workers" in given or "scheduler" in given:
        chosen.update(workers=None, scheduler=None)
    chosen.update(given)
    return Resources.pick(chosen)


def _read_release_table(content: Any, file: Location) -> tuple[Policy, list[Gate], list[str]]:
    """Return the policy, the gates and the formats to export."""
    table = dict(_as_table(content, "[release]", file))
    keys = [option_name(key) for key in table]
    refuse_unknown(keys, [*Policy.names(), "gate", "exports"], f" in {file}")

    exports = _as_strings(table.pop("exports", []), "exports", file)
    unknown = set(exports) - EXPORTS.keys()
    if unknown:
        raise InputError(f"'{min(unknown)}' in {file} is no format. Use {', '.join(EXPORTS)}.")

    gate_tables = _as_list(table.pop("gate", []))
    policy = _read_table(Policy, table, "[release]", file)
    gates = [_read_gate(gate_table, file) for gate_table in gate_tables]
    return policy, gates, exports


def _read_gate(content: Any, file: Location) -> Gate:
    gate = _read_table(Gate, content, "[[release.gate]]", file, path_keys=["file"])
    limits = (gate.min_score, gate.max_drop, gate.min_coverage)
    if not gate.file or all(limit is None for limit in limits):
        raise InputError(
            f"A gate in {file} is incomplete. Give 'file', and 'min_score', 'max_drop' or "
            "'min_coverage'."
        )
    return gate


def _read_guide(content: Any, file: Location) -> Guide:
    table = _as_table(content, "[guide]", file)
    refuse_unknown(table, [field.name for field in fields(Guide)], f" in [guide] of {file}")

    def paths_in(key: str) -> list[str]:
        return [resolve_relative(file, path) for path in _as_strings(table.get(key, []), key, file)]

    synonyms = paths_in("synonyms")
    antonyms = paths_in("antonyms")
    wordnets = paths_in("wordnet")
    teachers = paths_in("teacher")
    if not any([synonyms, antonyms, wordnets, teachers]) or len(wordnets) > 1 or len(teachers) > 1:
        raise InputError(f"[guide] in {file} needs lists, one 'wordnet' or one 'teacher'. Fix it.")
    return Guide(
        synonyms=synonyms,
        antonyms=antonyms,
        wordnet=wordnets[0] if wordnets else None,
        teacher=teachers[0] if teachers else None,
        encoding=table.get("encoding"),
    )


def _read_table(
    table_class: type[Table], content: Any, name: str, file: Location, path_keys: Sequence[str] = ()
) -> Table:
    """Check a table against its class. The values of `path_keys` are relative to the file."""
    values = {option_name(key): value for key, value in _as_table(content, name, file).items()}
    refuse_unknown(values, table_class.names(), f" in {name} of {file}")
    for key in path_keys:
        if isinstance(values.get(key), str):
            values[key] = resolve_relative(file, values[key])
    try:
        return table_class.pick(values)
    except InputError as error:
        # The message starts with a flag, as in "--keep cannot be 0", but these options are keys.
        flag, _, complaint = str(error).partition(" ")
        raise InputError(f"In {name} of {file}, '{option_name(flag)}' {complaint}") from None


def _as_table(content: Any, name: str, file: Location) -> Mapping[str, Any]:
    if not isinstance(content, dict):
        raise InputError(f"{name} in {file} is not a table. Write {name} on a line of its own.")
    return content


def _as_strings(value: Any, key: str, file: Location) -> list[str]:
    strings = _as_list(value)
    if not all(isinstance(string, str) and string for string in strings):
        # In TOML, a key that is written below a table's heading belongs to that table.
        where = ", above any table" if key in ("corpus", "output") else ""
        raise InputError(f"{file} needs '{key}' as text in quotes{where}. Write {key} = \"...\".")
    return strings


def _as_list(value: Any) -> list[Any]:
    """A single value may stand for a list of one."""
    return value if isinstance(value, list) else [value]
