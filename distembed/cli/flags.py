"""Turning declared options into a command's flags, and merging them with a --config file."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from distembed.config import (
    BuildOptions,
    ClusterOptions,
    EmbedOptions,
    Options,
    PoolingOptions,
    RceOptions,
    Resources,
    flag,
)

Command = Callable[..., None]
ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder or URL.")]
CorpusPaths = Annotated[
    list[str], typer.Argument(metavar="CORPUS...", help="Files, folders, globs or URLs.")
]
Output = Annotated[
    str, typer.Option("--output", "-o", metavar="MODEL", help="The model's folder or URL.")
]
Top = Annotated[int, typer.Option("--top", "-n", min=1, help="How many words to show.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Encoding = Annotated[str | None, typer.Option(help="The files' encoding; by default UTF-8.")]
Benchmarks = Annotated[
    list[str] | None,
    typer.Option("--benchmark", "-b", metavar="FILE", help="A file to score; repeatable."),
]
Antonyms = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="Opposites, in pairs or groups; repeatable."),
]
WordNet = Annotated[str | None, typer.Option(metavar="FOLDER", help="WordNet's database.")]
_Config = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A TOML file of options; flags overrule it."),
]
_EVERY_KIND = (BuildOptions, RceOptions, EmbedOptions, ClusterOptions, Resources)
_TYPES: dict[Any, tuple[Any, str | None]] = {
    "band": (tuple[float, float], "LOW HIGH"),
    "size": (str, "SIZE"),
    "words": (str, "FILE"),
    "depth": (str, None),
}


def with_flags(*declarations: type[Options], table: str | None) -> Callable[[Command], Command]:
    """Give a command one flag per option. It gets those that the user set as `options`.

    With a `table`, it also takes --config.
    """
    by_name = {f.name: f for kind in declarations for f in fields(kind) if f.name in kind.names()}
    declared = list(by_name.values())
    inherited = PoolingOptions.names() if PoolingOptions in declarations else []
    declared.sort(key=lambda field: field.metadata["group"] != "Main")
    names = [field.name for field in declared]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            given = {name: value for name in names if (value := values.pop(name)) is not None}
            if table and (config := values.pop("config")):
                given = _read_config(config, table, declared) | given
            command(**values, options=given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        parameters = [
            *own,
            *([_keyword("config", _Config)] if table else []),
            *(_parameter(f, f.name in inherited) for f in declared),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _keyword(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _parameter(declared: Field[Any], from_model: bool) -> inspect.Parameter:
    rules, name = declared.metadata, flag(declared.name)
    kind, metavar = _TYPES.get(rules["kind"], (rules["kind"], None))
    choices = f" One of {', '.join(rules['choices'])}." if "choices" in rules else ""
    default = "" if declared.default is None else f" Default: {shown_default(declared)}."
    default = " Default: the model's." if from_model else default
    option = typer.Option(
        f"{name}/--no-{name[2:]}" if kind is bool else name,
        metavar=metavar,
        help=rules["help"] + choices + default,
        show_default=False,
        rich_help_panel=None if rules["group"] == "Main" else rules["group"],
    )
    return _keyword(declared.name, Annotated[kind | None, option])


def shown_default(declared: Field[Any]) -> str:
    value = declared.default
    if isinstance(value, bool):
        return "on" if value else "off"
    return " ".join(f"{end:g}" for end in value) if isinstance(value, tuple) else str(value)


def _read_config(path: str, table: str, declared: list[Field[Any]]) -> dict[str, Any]:
    from distembed.corpus.files.toml import options_in, read_toml
    from distembed.store.location import Location

    # One file serves several commands, so each passes over the options of the others.
    location, own = Location.of(path), {field.name for field in declared}
    every = [field for kind in _EVERY_KIND for field in fields(kind)]
    content = read_toml(location)
    options = options_in(content, table, every, location)
    if table in ("build", "rce") and "dim" in own:
        options_in({table: content.get(table, {})}, table, declared, location)
    return {name: value for name, value in options.items() if name in own}
