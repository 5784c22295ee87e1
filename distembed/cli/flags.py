"""The arguments that commands share, and the flags that come from declared options.

Options are declared once, in `distembed.config`. `with_flags` turns them into a command's flags,
and merges what the user gives with a --config file.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from distembed.config import (
    BuildOptions,
    ClusterOptions,
    EmbedOptions,
    IndexOptions,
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
_ConfigFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="A TOML file of options; flags overrule it.")
]

# The classes whose options a --config file may hold.
_CONFIG_CLASSES = (BuildOptions, RceOptions, EmbedOptions, IndexOptions, ClusterOptions, Resources)
# For the kinds of option that are no Python type: what Typer parses, and what --help calls it.
_FLAG_TYPES: dict[Any, tuple[Any, str | None]] = {
    "band": (tuple[float, float], "LOW HIGH"),
    "size": (str, "SIZE"),
    "words": (str, "FILE"),
    "depth": (str, None),
}


def with_flags(*classes: type[Options], table: str | None) -> Callable[[Command], Command]:
    """Give a command a flag for each option of these classes.

    The command gets the options that the user set as one dict, in its parameter `options`. With a
    `table`, it also takes --config, and reads that table of the file.
    """
    declared = _declared_options(classes)
    # A command that pools sentences takes its defaults from the model.
    set_by_model = PoolingOptions.names() if PoolingOptions in classes else []

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            options = {}
            config = arguments.pop("config") if table else None
            if table and config:
                options = _read_config(config, table, declared)
            for option in declared:
                value = arguments.pop(option.name)
                if value is not None:
                    options[option.name] = value
            command(**arguments, options=options)

        # Typer finds a command's flags in its signature, so the wrapper is given one with them all.
        parameters = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != "options"
        ]
        if table:
            parameters.append(_keyword_parameter("config", _ConfigFile))
        for option in declared:
            parameters.append(_flag_parameter(option, option.name in set_by_model))
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _declared_options(classes: Sequence[type[Options]]) -> list[Field[Any]]:
    """Return each option once, the main ones first. Of two with one name, the later class wins."""
    by_name = {}
    for options_class in classes:
        names = options_class.names()
        for option in fields(options_class):
            if option.name in names:
                by_name[option.name] = option
    return sorted(by_name.values(), key=lambda option: option.metadata["group"] != "Main")


def _flag_parameter(option: Field[Any], is_set_by_model: bool) -> inspect.Parameter:
    """Return the parameter from which Typer makes an option's flag."""
    kind = option.metadata["kind"]
    group = option.metadata["group"]
    value_type, metavar = _FLAG_TYPES.get(kind, (kind, None))
    spelling = flag(option.name)
    if value_type is bool:
        spelling += f"/--no-{spelling.removeprefix('--')}"
    typer_option = typer.Option(
        spelling,
        metavar=option.metadata.get("metavar", metavar),
        help=_help_text(option, is_set_by_model),
        show_default=False,
        rich_help_panel=None if group == "Main" else group,
    )
    return _keyword_parameter(option.name, Annotated[value_type | None, typer_option])


def _keyword_parameter(name: str, annotation: Any) -> inspect.Parameter:
    """The default is None, so that a flag that was left out can be told from one that was given."""
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _help_text(option: Field[Any], is_set_by_model: bool) -> str:
    sentences = [option.metadata["help"]]
    if "choices" in option.metadata:
        sentences.append(f"One of {', '.join(option.metadata['choices'])}.")
    if is_set_by_model:
        sentences.append("Default: the model's.")
    elif option.default is not None:
        sentences.append(f"Default: {_as_typed(option.default)}.")
    return " ".join(sentences)


def _as_typed(value: Any) -> str:
    """Return a value as --help shows it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return " ".join(f"{end:g}" for end in value)
    return str(value)


def _read_config(path: str, table: str, declared: list[Field[Any]]) -> dict[str, Any]:
    """Return those options of a TOML file that a command declares."""
    from distembed.corpus.files.toml import options_in, read_toml
    from distembed.store.location import Location

    file = Location.of(path)
    content = read_toml(file)
    names = {option.name for option in declared}

    # One file serves several commands, so each passes over the options of the others.
    every_option = [option for options_class in _CONFIG_CLASSES for option in fields(options_class)]
    options = options_in(content, table, every_option, file)

    # But a command that makes a model refuses another method's option in its own table.
    makes_model = table in ("build", "rce") and "dim" in names
    if makes_model:
        options_in({table: content.get(table, {})}, table, declared, file)
    return {name: value for name, value in options.items() if name in names}
