"""MkDocs calls this for each page. It writes the reference from the code, and typesets formulas."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import typer
from latex2mathml.converter import convert

import distembed
from distembed.cli.main import app

_FORMULA = re.compile(r"^```math\n(.*?)\n```$", re.DOTALL | re.MULTILINE)
# Most commands take these, so the top of the page explains them once.
_COMMON_FLAGS = ("json", "config", "help")


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri == "reference/commands.md":
        return markdown + "\n" + "\n".join(_command_reference())
    if page.file.src_uri == "reference/python.md":
        return markdown + "\n" + "\n".join(_python_reference())
    # Browsers show MathML by themselves, so the site loads no script from anywhere else.
    return _FORMULA.sub(lambda match: convert(match[1], display="block"), markdown)


def commands(group: Any = None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each command with its full name, such as "releases list"."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def _command_reference() -> Iterator[str]:
    """Yield the lines of a section for each command, and then for each group of shared options."""
    takers: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, command in commands():
        yield from _command_section(name, command)
        for option in command.params:
            if option.rich_help_panel:
                takers[option.rich_help_panel][_table_row(option)].append(name)

    for group, rows in takers.items():
        yield f"## Options: {group}\n"
        yield "| Flag | Meaning | Commands |\n|---|---|---|"
        for row, names in rows.items():
            yield f"{row} {', '.join(names)} |"
        yield ""


def _command_section(name: str, command: Any) -> Iterator[str]:
    description, _, example = command.help.partition("Example: ")
    yield f"## {name}\n\n{description}"
    yield f"```sh\n{example.strip()}\n```\n"

    yield "| Argument or flag | Meaning |\n|---|---|"
    for parameter in command.params:
        if not parameter.rich_help_panel and parameter.name not in _COMMON_FLAGS:
            yield _table_row(parameter)
    groups = dict.fromkeys(option.rich_help_panel for option in command.params)
    links = [f"[{group}](#options-{group.lower()})" for group in groups if group]
    yield f"\nIt also takes options from these groups: {', '.join(links)}.\n" if links else ""


def _table_row(parameter: Any) -> str:
    meaning = html.escape(parameter.help or "", quote=False)
    if parameter.param_type_name == "argument":
        return f"| `{parameter.metavar or parameter.name.upper()}` | {meaning} |"
    spelling = ", ".join(parameter.opts + parameter.secondary_opts)
    if parameter.metavar:
        spelling += f" {parameter.metavar}"
    if parameter.required:
        meaning += " Required."
    elif parameter.default is not None and parameter.default is not False:
        meaning += f" Default: {'on' if parameter.default is True else parameter.default}."
    return f"| `{spelling}` | {meaning} |"


def _python_reference() -> Iterator[str]:
    """Yield mkdocstrings' directive for each public name."""
    names = [name for name in distembed.__all__ if not name.startswith("_")]
    problems = [name for name in names if name.endswith(("Error", "Warning"))]
    sections = {
        "Functions": [name for name in names if name.islower()],
        "Classes": [name for name in names if not name.islower() and name not in problems],
        "Errors and warnings": problems,
    }
    for title, members in sections.items():
        yield f"## {title}\n"
        for name in members:
            yield f"::: {getattr(distembed, name).__module__}.{name}\n"
