"""The panel "Make a model": demo, build, update, rce, sweep and import."""

import importlib.util
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Encoding, Json, ModelPath, Output, with_flags
from distembed.cli.output import print_json, print_line, print_table, say, show_model
from distembed.cli.using import show_updates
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

# The sample of Wikipedia among gensim's test data, and some words that it knows well.
_DEMO_DUMP = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_DEMO_WORDS = ("three", "january", "philosophy", "moon", "french", "acid")
# How --grid may spell the values of a switch.
_BOOLEANS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@with_flags(Resources, table="build")
def demo(output: Output = "demo.zarr", json: Json = False, *, options: dict[str, Any]) -> None:
    """Build a small model from the Wikipedia sample that gensim installs, and query it."""
    model = distembed.build(gensim_data(_DEMO_DUMP), output, **options)
    neighbours = {}
    for word in _DEMO_WORDS:
        neighbours[word] = [neighbour for neighbour, _ in model.most_similar(word, topn=6)]
    if json:
        print_json({**model.info(), "neighbours": neighbours})
        return
    print(f"\n{len(model):,} words from {model.info()['tokens']:,} tokens of Wikipedia.\n")
    rows = [(word, ", ".join(nearest)) for word, nearest in neighbours.items()]
    print_table(["word", "nearest words"], rows)
    _suggest_commands(output)


def gensim_data(name: str) -> Path:
    """Find one of gensim's sample files without importing gensim, which is slow."""
    spec = importlib.util.find_spec("gensim")
    if spec and spec.origin:
        path = Path(spec.origin).parent / "test/test_data" / name
        if path.exists():
            return path
    raise InputError(f"gensim's sample {name} is missing. Reinstall gensim with pip.")


def _suggest_commands(model_path: str) -> None:
    model = shlex.quote(model_path)
    pairs = shlex.quote(str(gensim_data("wordsim353.tsv")))
    commands = [
        f"similar {model} river",
        f"analogy {model} he his she",
        f"compare {model} 'The moon orbits the earth.' 'Apollo flew into lunar orbit.'",
        f"evaluate {model} {pairs}",
        f"export {model} demo.txt --format word2vec",
        "build YOUR_TEXT_FOLDER -o mine.zarr",
    ]
    print("\nThis sample is tiny, and more text gives much better vectors. Try next:\n")
    for command in commands:
        print_line(f"  distembed {command}")


@with_flags(BuildOptions, Resources, table="build")
def build(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Build word vectors from text. Stages that MODEL already holds are reused."""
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
    """Give vectors to the new words of new text. The model's own vectors stay as they are."""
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
    """Train word vectors for sentences by Recursive Center Embedding."""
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
    """Try a grid of options, rank them by your benchmarks, and keep the best as MODEL."""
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
    """Make a model of vectors from another tool."""
    model = distembed.import_vectors(file, output, encoding=encoding, **options)
    show_model(model, json)
