"""The inspect command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Json, with_flags
from distembed.cli.output import print_json, print_table, printable, say
from distembed.config import BuildOptions, Resources, TextOptions
from distembed.runtime.memory import shown_size

_TOKENS_SHOWN = 40


@with_flags(TextOptions, table="build")
def inspect(
    corpus: CorpusPaths,
    lines: Annotated[int, typer.Option(min=0, help="Lines to show of each kind of file.")] = 3,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show each kind of file in CORPUS as it will be read, and its first lines as tokens."""
    kinds = distembed.inspect(corpus, lines=lines, **options)
    if json:
        print_json(kinds)
    for kind in () if json else kinds:
        if "error" not in kind:
            _show_kind(kind)
    if refused := [kind["error"] for kind in kinds if "error" in kind]:
        for error in refused:
            say(error)
        raise distembed.InputError(f"Files that cannot be read as they are: {len(refused):,}.")


def _show_kind(kind: dict[str, Any]) -> None:
    field = kind["text_field"] and f"field '{kind['text_field']}'"
    facts = ", ".join(filter(None, [kind["format"], kind["encoding"], kind["compression"], field]))
    others = f" and {kind['files'] - 1:,} more" * (kind["files"] > 1)
    print(printable(f"{kind['file']}{others}: {facts}; {shown_size(kind['bytes'])}"))
    for tokens in kind["lines"]:
        shown = tokens[:_TOKENS_SHOWN] + ["..."] * (len(tokens) > _TOKENS_SHOWN)
        print(printable("  " + " ".join(shown)))
    if kind["unsegmented"]:
        say("Warning: this text has no spaces between its words. Segment it first.")


@with_flags(BuildOptions, Resources, table="build")
def plan(corpus: CorpusPaths, json: Json = False, *, options: dict[str, Any]) -> None:
    """Estimate a build's memory, disk and tasks from a sample of CORPUS."""
    found = distembed.plan(corpus, **options)
    if json:
        print_json(found)
    else:
        sizes = [f"{_rounded(found[name]):,}" for name in ("tokens", "words", "nonzeros")]
        print("About {} tokens, {} words and {} non-zeros.\n".format(*sizes))
        rows = [
            (name, shown_size(stage["least_memory"]), shown_size(stage["disk"]), stage["tasks"])
            for name, stage in [*found["stages"].items(), ("in all", found)]
        ]
        print_table(["stage", "least memory", "disk", "tasks"], rows)
        print(f"\nThe memory budget is {shown_size(found['memory'])}.", end=" ")
        print(f"What does not fit takes up to {shown_size(found['scratch'])} more of disk.")
    if found["problem"]:
        raise distembed.InputError(found["problem"])


def _rounded(number: int) -> int:
    return round(number, 2 - len(str(number)))
