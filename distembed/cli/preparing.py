"""Commands for the time before a build: inspect and plan."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Json, with_flags
from distembed.cli.output import print_json, print_line, print_table, say, shortened
from distembed.config import BuildOptions, RceOptions, Resources, TextOptions
from distembed.errors import InputError
from distembed.runtime.memory import shown_size

# The most tokens that `inspect` shows of a line.
_TOKENS_SHOWN = 40


@with_flags(TextOptions, table="build")
def inspect(
    corpus: CorpusPaths,
    lines: Annotated[int, typer.Option(min=0, help="Lines to show of each kind of file.")] = 3,
    recipe: Annotated[str | None, typer.Option(help="Read as this recipe of `build` does.")] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show how a corpus will be read.

    Each kind of file is shown with its format, and its first lines as tokens.

    Example: distembed inspect texts/
    """
    kinds: Sequence[Mapping[str, Any]] = distembed.inspect(
        corpus, lines=lines, recipe=recipe, **options
    )
    if json:
        print_json(kinds)
    else:
        for kind in kinds:
            if "error" not in kind:
                _show_kind_of_file(kind)

    errors = [kind["error"] for kind in kinds if "error" in kind]
    for error in errors:
        say(error)
    if errors:
        raise InputError(f"Files that cannot be read as they are: {len(errors):,}.")


def _show_kind_of_file(kind: Mapping[str, Any]) -> None:
    files = kind["file"]
    if kind["files"] > 1:
        files += f" and {kind['files'] - 1:,} more"
    details = [kind[key] for key in ("format", "encoding", "compression") if kind[key]]
    if kind["text_field"]:
        details.append(f"field '{kind['text_field']}'")
    print_line(f"{files}: {', '.join(details)}; {shown_size(kind['bytes'])}")

    for tokens in kind["lines"]:
        shown = [f'"{token}"' if " " in token else token for token in tokens]
        print_line("  " + " ".join(shortened(shown, _TOKENS_SHOWN)))
    if kind["unsegmented"]:
        say("Warning: this text has no spaces between its words. Use the default --tokeniser.")


@with_flags(RceOptions, BuildOptions, Resources, table="build")
def plan(
    corpus: CorpusPaths,
    method: Annotated[str, typer.Option(help="Plan `build` or `rce`.")] = "build",
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Estimate a build's memory, disk and tasks.

    It takes the flags of the build, and reads a sample of CORPUS.

    Example: distembed plan texts/ --memory 2GB
    """
    estimate = distembed.plan(corpus, method=method, **options)
    if json:
        print_json(estimate)
    else:
        _show_plan(estimate)
    if estimate["problem"]:
        raise InputError(estimate["problem"])


def _show_plan(estimate: Mapping[str, Any]) -> None:
    tokens = _two_digits(estimate["tokens"])
    words = _two_digits(estimate["words"])
    nonzeros = _two_digits(estimate["nonzeros"])
    print(f"About {tokens:,} tokens, {words:,} words and {nonzeros:,} non-zeros.\n")

    rows = [_cost_row(name, stage) for name, stage in estimate["stages"].items()]
    rows.append(_cost_row("in all", estimate))
    print_table(["stage", "least memory", "disk", "tasks"], rows)
    print(
        f"\nThe memory budget is {shown_size(estimate['memory'])}. "
        f"What does not fit takes up to {shown_size(estimate['scratch'])} more of disk."
    )


def _cost_row(name: str, cost: Mapping[str, Any]) -> tuple[Any, ...]:
    return name, shown_size(cost["least_memory"]), shown_size(cost["disk"]), cost["tasks"]


def _two_digits(number: int) -> int:
    """Round to two significant digits, since an estimate has no more."""
    return round(number, 2 - len(str(number)))
