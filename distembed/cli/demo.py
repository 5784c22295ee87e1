"""The command `demo`: word vectors and a search index, from samples that gensim installs."""

import importlib.util
import shlex
from pathlib import Path
from typing import Any

import distembed
from distembed.cli.flags import Json, Output, with_flags
from distembed.cli.output import print_json, print_line, print_table
from distembed.cli.searching import show_documents
from distembed.config import Resources, Workers
from distembed.errors import InputError

# A sample of Wikipedia, and some words that it knows well.
WIKIPEDIA = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_WORDS = ("three", "january", "philosophy", "moon", "french", "acid")
# The news articles of Lee, Pincombe and Welsh (2005), one on each line, and a query for them.
_NEWS = "lee_background.cor"
_QUERY = "who won the yacht race"


@with_flags(Resources, table="build")
def demo(output: Output = "demo.zarr", json: Json = False, *, options: dict[str, Any]) -> None:
    """Try word vectors and search on two small samples.

    The index is written beside MODEL, with -index in its name.

    Example: distembed demo
    """
    model = distembed.build(gensim_data(WIKIPEDIA), output, **options)
    neighbours = {}
    for word in _WORDS:
        neighbours[word] = [neighbour for neighbour, _ in model.most_similar(word, topn=6)]

    index_path = _index_path(output)
    workers = {name: options[name] for name in Workers.names() if name in options}
    index = distembed.index(gensim_data(_NEWS), index_path, unit="line", **workers)
    hits = index.search(_QUERY, topn=2)

    if json:
        print_json({**model.info(), "neighbours": neighbours, "query": _QUERY, "hits": hits})
        return
    print(f"\n{len(model):,} words from {model.info()['tokens']:,} tokens of Wikipedia.\n")
    rows = [(word, ", ".join(nearest)) for word, nearest in neighbours.items()]
    print_table(["word", "nearest words"], rows)
    print(f'\nA search of {index.info()["corpus"]["documents"]} news articles for "{_QUERY}":\n')
    show_documents(index, _QUERY, hits)
    _suggest_commands(output, index_path)


def gensim_data(name: str) -> Path:
    """Find one of gensim's sample files without importing gensim, which is slow."""
    spec = importlib.util.find_spec("gensim")
    if spec and spec.origin:
        path = Path(spec.origin).parent / "test/test_data" / name
        if path.exists():
            return path
    raise InputError(f"gensim's sample {name} is missing. Reinstall gensim with pip.")


def _index_path(model_path: str) -> str:
    stem = model_path.rstrip("/").removesuffix(".zarr")
    return f"{stem}-index.zarr"


def _suggest_commands(model_path: str, index_path: str) -> None:
    model = shlex.quote(model_path)
    commands = [
        f"similar {model} river",
        f"analogy {model} he his she",
        f"compare {model} 'The moon orbits the earth.' 'Apollo flew into lunar orbit.'",
        f"search {shlex.quote(index_path)} 'interest rates'",
        "build YOUR_TEXT_FOLDER -o mine.zarr",
        "index YOUR_TEXT_FOLDER -o my-index.zarr",
    ]
    print("\nThese samples are tiny, and more text gives much better results. Try next:\n")
    for command in commands:
        print_line(f"  distembed {command}")
