"""The guide command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import (
    Antonyms,
    Encoding,
    Json,
    ModelPath,
    Output,
    Top,
    WordNet,
    with_flags,
)
from distembed.cli.output import print_json, print_table, printable, say, show_changes, show_model
from distembed.config import ThesaurusOptions, Workers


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


def explain(
    model: ModelPath,
    a: str,
    b: str,
    top: Top = 10,
    quotes: Annotated[int, typer.Option(min=0, help="Passages to quote for each word.")] = 2,
    json: Json = False,
) -> None:
    """Show why the words A and B are alike, and what parts them."""
    found = distembed.explain(model, a, b, top, quotes=quotes)
    if json:
        print_json(found)
        return
    owed = ", ".join(f"{own:+.3f} {name}" for name, own in found["owed"].items() if own)
    print(
        printable("{} and {}".format(*found["words"])) + f": cosine {found['cosine']:.3f}",
        f"({owed})" * bool(owed),
    )
    if found["similarity"] is not None:
        print(f"Their counts have the similarity {found['similarity']:.3f}, before reduction.")
        for kind, last in (("alike", [("all others", found["rest"], None, None)]), ("apart", [])):
            rows = [(own["context"], own["share"], *own["counts"]) for own in found[kind]]
            print()
            print_table(
                [kind, "share", *found["words"]], [(n, f"{s:.4f}", *c) for n, s, *c in rows + last]
            )
    quoted = [(word, line) for word, lines in (found["quotes"] or {}).items() for line in lines]
    if quoted:
        print()
        print_table(["", ""], quoted)
    for note in found["notes"]:
        print(printable(note))


def diff(
    old: Annotated[str, typer.Argument(help="A model's folder or URL.")],
    new: Annotated[str, typer.Argument(help="The model to compare with it.")],
    top: Top = 20,
    json: Json = False,
) -> None:
    """Show the words that came, went and changed their meaning."""
    found = distembed.diff(old, new, top)
    if json:
        print_json(found)
        return
    show_changes(found, top)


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
