"""The guide command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Antonyms, Encoding, Json, ModelPath, Output, WordNet, with_flags
from distembed.cli.output import say
from distembed.cli.summaries import show_model
from distembed.config import Workers


@with_flags(Workers, table=None)
def guide(
    model: ModelPath,
    output: Output,
    synonyms: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Pairs or groups, as text, CSV or Solr's; repeatable."),
    ] = None,
    antonyms: Antonyms = None,
    wordnet: WordNet = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="VECTORS", help="A larger model, or a file of vectors.")
    ] = None,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Make a model whose vectors follow lists of words, or a teacher."""
    options |= {"wordnet": wordnet, "teacher": teacher, "encoding": encoding}
    guided = distembed.guide(
        model, output, synonyms=synonyms or (), antonyms=antonyms or (), **options
    )
    facts = guided.info()["guidance"]
    for kind in ("synonyms", "antonyms"):
        if (own := facts[kind])["entries"]:
            unknown = (
                own["unknown_words"]
                and f" Among the unknown words: {', '.join(own['unknown_words'])}."
            )
            say(f"Used {own['used']:,} of {own['entries']:,} entries of {kind}.{unknown or ''}")
    if facts["conflicts"]:
        say(f"{facts['conflicts']:,} pairs are listed as both, and count as antonyms.")
    if teacher:
        say("The teacher knows {used:,} of the {entries:,} words.".format(**facts["teacher"]))
    show_model(guided, json, read=False)
