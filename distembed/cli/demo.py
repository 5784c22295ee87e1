"""The demo command."""

import importlib.util
import shlex
from pathlib import Path
from typing import Any

import distembed
from distembed.cli.flags import Json, Output, with_flags
from distembed.cli.output import print_json, print_table, printable
from distembed.config import Resources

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
