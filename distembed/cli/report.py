"""The report command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import Benchmarks, Encoding, ModelPath
from distembed.cli.output import say


def report(
    model: ModelPath,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT.html", help="The page to write.")
    ] = "report.html",
    benchmark: Benchmarks = None,
    word: Annotated[
        list[str] | None,
        typer.Option("--word", "-w", help="A word to draw before and after centring; repeatable."),
    ] = None,
    sentence: Annotated[str | None, typer.Option(help="Draw this sentence's hierarchy.")] = None,
    encoding: Encoding = None,
) -> None:
    """Write one HTML page about a model or a collection, which works offline."""
    distembed.write_report(
        model,
        output,
        benchmarks=benchmark or (),
        words=word or (),
        sentence=sentence,
        encoding=encoding,
    )
    say(f"Wrote {output}.")
