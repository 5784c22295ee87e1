"""The sweep command."""

import os
from dataclasses import fields
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Json, Output, with_flags
from distembed.cli.output import print_json, print_table, printable, say
from distembed.config import BuildOptions, RceOptions, Resources, option_name
from distembed.errors import InputError

_TRUTHS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@with_flags(RceOptions, BuildOptions, Resources, table="sweep")
def sweep(
    corpus: CorpusPaths,
    output: Output,
    benchmark: Annotated[
        list[str],
        typer.Option("--benchmark", "-b", metavar="FILE", help="A file to score; repeatable."),
    ],
    grid: Annotated[
        list[str],
        typer.Option("--grid", "-g", metavar="OPTION=A,B", help="Values to try; repeatable."),
    ],
    method: Annotated[str, typer.Option(help="Sweep `build` or `rce`.")] = "build",
    held_out: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Score only the best on this file.")
    ] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Try a grid of options, rank them by your benchmarks, and keep the best as MODEL."""
    values: dict[str, list[Any]] = {}
    for name, more in map(_parse_axis, grid):
        values.setdefault(name, []).extend(more)
    trials = distembed.sweep(
        corpus, output, benchmark, values, method=method, held_out=held_out or (), **options
    )
    if json:
        print_json(trials)
        return
    names = [os.path.basename(result["file"]) for result in trials[0]["results"]]
    rows = [
        [
            *map(str, trial["options"].values()),
            trial["mean"],
            *(_shown(result) for result in trial["results"]),
            f"{trial['seconds']:.1f}",
        ]
        for trial in trials
        if "error" not in trial
    ]
    print_table([*values, "mean", *names, "seconds"], rows)
    for result in trials[0]["held_out"]:
        print(printable(f"Held out, {os.path.basename(result['file'])}: {_shown(result)}"))
    for trial in trials[len(rows) :]:
        say(f"Not built: {trial['options']}. {trial['error']}")


def _shown(result: dict[str, Any]) -> str:
    score = "-" if result["score"] is None else f"{result['score']:.3f}"
    return f"{score} ({result['coverage']:.0%} covered)"


def _parse_axis(axis: str) -> tuple[str, list[Any]]:
    name, _, listed = axis.partition("=")
    if not listed:
        raise InputError(f"--grid {axis} has no values. Write it as in --grid window=2,5.")
    name = option_name(name)
    kind = next(
        (
            field.metadata["kind"]
            for field in fields(BuildOptions) + fields(RceOptions)
            if field.name == name
        ),
        str,
    )
    return name, [_parse_value(kind, text.strip()) for text in listed.split(",")]


def _parse_value(kind: Any, text: str) -> Any:
    """Convert what can be converted. The option's own check explains what cannot."""
    if kind is bool:
        return _TRUTHS.get(text.lower(), text)
    try:
        if kind == "band":
            return tuple(map(float, text.split(":")))
        return kind(text) if kind in (int, float) else text
    except ValueError:
        return text
