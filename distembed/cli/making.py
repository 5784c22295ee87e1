"""Commands that make a model: build, update, rce, sweep and import."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Encoding, Json, ModelPath, Output, with_flags
from distembed.cli.output import print_json, print_line, print_table, say, show_model, show_updates
from distembed.config import (
    BuildOptions,
    FileOptions,
    ImportOptions,
    RceOptions,
    Resources,
    option_name,
)
from distembed.corpus.reading.statistics import describe
from distembed.errors import InputError

# How --grid may spell the values of a switch.
_BOOLEANS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@with_flags(BuildOptions, Resources, table="build")
def build(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Build word vectors from text.

    Stages that MODEL already holds are reused, so the same command finishes a stopped run.

    Example: distembed build texts/ -o mine.zarr
    """
    model = distembed.build(corpus, output, **options)
    show_model(model, json)


@with_flags(FileOptions, Resources, table="build")
def update(
    model: ModelPath,
    corpus: CorpusPaths,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="MODEL", help="By default, MODEL is updated."),
    ] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Give vectors to the new words of new text.

    The model's own vectors stay as they are, and no file is counted twice.

    Example: distembed update mine.zarr dumps/ -o next.zarr
    """
    old = distembed.load(model)
    new = distembed.update(old, corpus, output, **options)
    info = new.info()
    if info["tokens"] == old.info()["tokens"]:
        say("The model has counted all of this text already.")
    else:
        say(describe(info["updates"]["corpus"]))
    if json:
        print_json(info)
        return
    print_line(f"{info['location']}: {len(new):,} words, of which {len(new) - len(old):,} are new")
    show_updates(info)


@with_flags(RceOptions, Resources, table="rce")
def rce(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Train word vectors for sentences by Recursive Center Embedding.

    Example: distembed rce texts/ -o rce.zarr
    """
    model = distembed.rce(corpus, output, **options)
    show_model(model, json)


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
    """Try a grid of options, and keep the best model.

    Trials are ranked by their mean score on your benchmarks. Write a band as LOW:HIGH.

    Example: distembed sweep texts/ -o best.zarr -b pairs.tsv -g dim=20,50
    """
    values = _parse_grid(grid)
    trials = distembed.sweep(
        corpus, output, benchmark, values, method=method, held_out=held_out or (), **options
    )
    if json:
        print_json(trials)
    else:
        _show_trials(trials, list(values))


def _parse_grid(axes: list[str]) -> dict[str, list[Any]]:
    """Turn arguments such as "window=2,5" into each option's values."""
    kinds = {
        field.name: field.metadata["kind"] for field in fields(RceOptions) + fields(BuildOptions)
    }
    grid: dict[str, list[Any]] = {}
    for axis in axes:
        spelling, _, texts = axis.partition("=")
        if not texts:
            raise InputError(f"--grid {axis} has no values. Write it as in --grid window=2,5.")
        name = option_name(spelling)
        values = [_parse_value(text.strip(), kinds.get(name, str)) for text in texts.split(",")]
        grid.setdefault(name, []).extend(values)
    return grid


def _parse_value(text: str, kind: Any) -> Any:
    """Convert what can be converted. The option's own check explains what cannot."""
    if kind is bool:
        return _BOOLEANS.get(text.lower(), text)
    try:
        if kind == "band":
            return tuple(float(end) for end in text.split(":"))
        return kind(text) if kind in (int, float) else text
    except ValueError:
        return text


def _show_trials(trials: Sequence[Mapping[str, Any]], option_names: list[str]) -> None:
    """Show a sweep's trials, which come best first."""
    best = trials[0]
    rows = []
    for trial in trials:
        if "error" not in trial:
            values = [str(value) for value in trial["options"].values()]
            scores = [_score_and_coverage(result) for result in trial["results"]]
            rows.append([*values, trial["mean"], *scores, f"{trial['seconds']:.1f}"])
    file_names = [os.path.basename(result["file"]) for result in best["results"]]
    print_table([*option_names, "mean", *file_names, "seconds"], rows)

    for result in best["held_out"]:
        print_line(f"Held out, {os.path.basename(result['file'])}: {_score_and_coverage(result)}")
    for trial in trials:
        if "error" in trial:
            say(f"Not built: {trial['options']}. {trial['error']}")


def _score_and_coverage(result: Mapping[str, Any]) -> str:
    score = "-" if result["score"] is None else f"{result['score']:.3f}"
    return f"{score} ({result['coverage']:.0%} covered)"


@with_flags(ImportOptions, table=None)
def import_(
    file: Annotated[
        str, typer.Argument(help="A word2vec, fastText or GloVe file, a table, or an export.")
    ],
    output: Output,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Make a model of vectors from another tool.

    Example: distembed import glove.txt -o glove.zarr
    """
    model = distembed.import_vectors(file, output, encoding=encoding, **options)
    show_model(model, json)
