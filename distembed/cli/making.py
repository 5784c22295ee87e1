"""The demo command."""

import importlib.util
import os
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Encoding, Json, Output, with_flags
from distembed.cli.output import print_json, print_table, printable, say, show_model
from distembed.config import BuildOptions, ImportOptions, RceOptions, Resources, option_name
from distembed.errors import InputError

_DEMO_DUMP = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_DEMO_WORDS = ("three", "january", "philosophy", "moon", "french", "acid")


@with_flags(Resources, table="build")
def demo(output: Output = "demo.zarr", json: Json = False, *, options: dict[str, Any]) -> None:
    """Build a small model from the Wikipedia sample that gensim installs, and query it."""
    model = distembed.build(gensim_data(_DEMO_DUMP), output, **options)
    neighbours = {
        word: [other for other, _ in model.most_similar(word, topn=6)] for word in _DEMO_WORDS
    }
    if json:
        print_json(model.info() | {"neighbours": neighbours})
        return
    print(f"\n{len(model):,} words from {model.info()['tokens']:,} tokens of Wikipedia.\n")
    print_table(["word", "nearest words"], [(w, ", ".join(near)) for w, near in neighbours.items()])
    path, pairs = shlex.quote(output), shlex.quote(str(gensim_data("wordsim353.tsv")))
    print("\nThis sample is tiny, and more text gives much better vectors. Try next:\n")
    for command in (
        f"similar {path} river",
        f"analogy {path} he his she",
        f"compare {path} 'The moon orbits the earth.' 'Apollo flew into lunar orbit.'",
        f"evaluate {path} {pairs}",
        f"export {path} demo.txt --format word2vec",
        "build YOUR_TEXT_FOLDER -o mine.zarr",
    ):
        print(printable(f"  distembed {command}"))


def gensim_data(name: str) -> Path:
    """Find one of gensim's sample files without importing gensim, which is slow."""
    spec = importlib.util.find_spec("gensim")
    if (
        spec
        and spec.origin
        and (path := Path(spec.origin).parent / "test/test_data" / name).exists()
    ):
        return path
    raise distembed.InputError(f"gensim's sample {name} is missing. Reinstall gensim with pip.")


@with_flags(BuildOptions, Resources, table="build")
def build(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Build word vectors from text. Stages that MODEL already holds are reused."""
    show_model(distembed.build(corpus, output, **options), json)


@with_flags(RceOptions, Resources, table="rce")
def rce(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Train word vectors for sentences by Recursive Center Embedding."""
    show_model(distembed.rce(corpus, output, **options), json)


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
    show_model(distembed.import_vectors(file, output, encoding=encoding, **options), json)
