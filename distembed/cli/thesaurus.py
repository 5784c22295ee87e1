"""The thesaurus command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Antonyms, Encoding, Json, ModelPath, WordNet, with_flags
from distembed.cli.output import print_json, printable
from distembed.config import ThesaurusOptions


@with_flags(ThesaurusOptions, table=None)
def thesaurus(
    model: ModelPath,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="The file to write.")
    ],
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Pairs to add; lone words are the only ones to look up."),
    ] = None,
    deny: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Pairs or lone words to leave out.")
    ] = None,
    antonyms: Antonyms = None,
    wordnet: WordNet = None,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Write synonyms for Solr or Elasticsearch, or as CSV, with candidates to review."""
    options |= {"allow": allow or (), "deny": deny or (), "antonyms": antonyms or ()}
    result = distembed.thesaurus(model, output, wordnet=wordnet, encoding=encoding, **options)
    if json:
        print_json(result)
    else:
        form = (
            "{output}: {words:,} words in {pairs:,} active pairs; {candidates:,} candidates to "
            "review; {left_out:,} antonyms left out"
        )
        print(printable(form.format(**result)))
