"""Commands that read a model."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_table, printable, say
from distembed.options import Workers
from distembed.text.account import describe

MB = 1_000_000
Top = Annotated[int, typer.Option("--top", "-n", min=1, help="How many words to show.")]


def similar(model: ModelPath, word: str, top: Top = 10, json: Json = False) -> None:
    """Show the words nearest to WORD, by cosine."""
    _show_neighbours(distembed.load(model), [word], [], top, json)


def analogy(model: ModelPath, a: str, b: str, c: str, top: Top = 10, json: Json = False) -> None:
    """Complete "A is to B as C is to ?"."""
    _show_neighbours(distembed.load(model), [b, c], [a], top, json)


def _show_neighbours(
    model: "distembed.Model", positive: list[str], negative: list[str], top: int, json: bool
) -> None:
    found = model.most_similar(positive, negative, top)
    guessed = [word for word in negative + positive if word not in model]
    for word in guessed:
        say(f"{word!r} is not in the vocabulary; its vector comes from its subwords.")
    if json:
        neighbours = [{"word": word, "cosine": cosine} for word, cosine in found]
        print_json({"neighbours": neighbours, "from_subwords": guessed})
    else:
        print_table(["", ""], found)


def info(model: ModelPath, json: Json = False) -> None:
    """Describe a model: its size, corpus, options and stages."""
    facts = distembed.load(model).info()
    if json:
        print_json(facts)
        return
    print(printable(f"{facts['location']}: {facts['words']:,} words, {facts['dim']} dimensions"))
    if facts["release"]:
        print(f"Release {facts['release']} of its collection.")
    if facts["corpus"]:
        print(describe(facts["corpus"]))
    if not facts["solver"].get("converged", True):
        print("The solver did not converge.")
    stages = [
        (name, s["summary"], s["tasks"], s["seconds"], s["peak_memory"] // MB, s["disk"] // MB)
        for name, s in facts["stages"].items()
    ]
    options = [(name, str(value)) for name, value in facts["options"].items() if value is not None]
    for header, rows in (
        (["stage", "result", "tasks", "seconds", "peak MB", "disk MB"], stages),
        (["option", "value"], options),
    ):
        print()
        print_table(header, rows)


def export(
    model: ModelPath,
    out: Annotated[str, typer.Argument(help="The file to write; for projector, a folder.")],
    format: Annotated[
        str, typer.Option(help="word2vec, word2vec-binary, glove, gensim, parquet or projector.")
    ] = "word2vec",
) -> None:
    """Write the vectors in another tool's format."""
    opened = distembed.load(model)
    opened.export(out, format)
    say(f"Wrote {len(opened):,} vectors.")


@with_flags(Workers, table="build")
def verify(model: ModelPath, json: Json = False, *, options: dict[str, Any]) -> None:
    """Read the whole model, and list what is missing or damaged."""
    damaged = distembed.verify(model, **options)
    if json:
        print_json({"damaged": damaged})
    else:
        print("\n".join(map(printable, damaged)) or "The model is whole.")
    if damaged:
        raise distembed.DamagedModelError(
            f"Missing or damaged objects: {len(damaged):,}. To repair them, run the build again, "
            "or a rebuild with --force."
        )
