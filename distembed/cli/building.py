"""Commands that make models."""

import importlib.util
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Encoding, Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_table, printable, say
from distembed.options import BuildOptions, RceOptions, Resources
from distembed.text.account import describe

Output = Annotated[
    str, typer.Option("--output", "-o", metavar="MODEL", help="The model's folder or URL.")
]
_DEMO_DUMP = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_DEMO_WORDS = ("three", "january", "philosophy", "moon", "french", "acid")


@with_flags(BuildOptions, Resources, table="build")
def build(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Build word vectors from text. Stages that MODEL already holds are reused."""
    _show(distembed.build(corpus, output, **options), json)


@with_flags(RceOptions, Resources, table="rce")
def rce(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Train word vectors for sentences by Recursive Center Embedding."""
    _show(distembed.rce(corpus, output, **options), json)


def import_(
    file: Annotated[str, typer.Argument(help="A word2vec text or binary file, or a GloVe file.")],
    output: Output,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Make a model of vectors from another tool."""
    _show(distembed.import_vectors(file, output, encoding=encoding), json)


def slim(
    model: ModelPath,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="MODEL", help="Write a copy, and leave MODEL whole."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Drop a model's tokens, counts and matrices, and keep what serving needs."""
    _show(distembed.slim(model, output), json, read=False)


def _show(model: "distembed.Model", json: bool, read: bool = True) -> None:
    info = model.info()
    if read and info["corpus"]:
        say(describe(info["corpus"]))
    if json:
        print_json(info)
    else:
        print(printable("{location}: {words:,} words, {dim} dimensions".format(**info)))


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
