"""Commands that steer and inspect a model: guide, explain, diff and thesaurus."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Encoding, Json, ModelPath, Output, Top, with_flags
from distembed.cli.output import (
    print_json,
    print_line,
    print_table,
    say,
    show_differences,
    show_model,
)
from distembed.config import ThesaurusOptions, Workers

Antonyms = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="Opposites, in pairs or groups; repeatable."),
]
WordNet = Annotated[str | None, typer.Option(metavar="FOLDER", help="WordNet's database.")]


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
    """Make a model whose vectors follow lists of words, or a teacher.

    Example: distembed guide mine.zarr -o guided.zarr --synonyms same.csv
    """
    guided = distembed.guide(
        model,
        output,
        synonyms=synonyms or (),
        antonyms=antonyms or (),
        wordnet=wordnet,
        teacher=teacher,
        encoding=encoding,
        **options,
    )
    _say_what_was_used(guided.info(), has_teacher=bool(teacher))
    show_model(guided, json, with_corpus=False)


def _say_what_was_used(info: Mapping[str, Any], has_teacher: bool) -> None:
    """Say how much of its lists and of its teacher a guided model could use."""
    guidance = info["guidance"]
    for relation in ("synonyms", "antonyms"):
        usage = guidance[relation]
        if not usage["entries"]:
            continue
        message = f"Used {usage['used']:,} of {usage['entries']:,} entries of {relation}."
        if usage["unknown_words"]:
            message += f" Among the unknown words: {', '.join(usage['unknown_words'])}."
        say(message)
    if guidance["conflicts"]:
        say(f"{guidance['conflicts']:,} pairs are listed as both, and count as antonyms.")
    if has_teacher:
        usage = guidance["teacher"]
        say(f"The teacher knows {usage['used']:,} of the {usage['entries']:,} words.")


def explain(
    model: ModelPath,
    a: str,
    b: str,
    top: Top = 10,
    quotes: Annotated[int, typer.Option(min=0, help="Passages to quote for each word.")] = 2,
    json: Json = False,
) -> None:
    """Show why the words A and B are alike, and what parts them.

    Example: distembed explain mine.zarr lobster seafood
    """
    explanation = distembed.explain(model, a, b, top, quotes=quotes)
    if json:
        print_json(explanation)
        return
    _show_cosine(explanation)
    if explanation["similarity"] is not None:
        _show_contexts(explanation)
    _show_quotes(explanation)
    for note in explanation["notes"]:
        print_line(note)


def _show_cosine(explanation: Mapping[str, Any]) -> None:
    """Show the cosine, and how much of it each step of the build contributed."""
    first, second = explanation["words"]
    shares = [f"{share:+.3f} {step}" for step, share in explanation["owed"].items() if share]
    breakdown = f"({', '.join(shares)})" if shares else ""
    print_line(f"{first} and {second}: cosine {explanation['cosine']:.3f} {breakdown}")


def _show_contexts(explanation: Mapping[str, Any]) -> None:
    """Show the contexts that make the words alike, and those that set them apart."""
    print(f"Their counts have the similarity {explanation['similarity']:.3f}, before reduction.")
    for side in ("alike", "apart"):
        rows = [
            (context["context"], f"{context['share']:.4f}", *context["counts"])
            for context in explanation[side]
        ]
        if side == "alike":
            rows.append(("all others", f"{explanation['rest']:.4f}", None, None))
        print()
        print_table([side, "share", *explanation["words"]], rows)


def _show_quotes(explanation: Mapping[str, Any]) -> None:
    rows: list[tuple[str, str]] = []
    for word, passages in (explanation["quotes"] or {}).items():
        rows.extend((word, passage) for passage in passages)
    if rows:
        print()
        print_table(["", ""], rows)


@with_flags(Workers, table=None)
def diff(
    old: Annotated[str, typer.Argument(help="A model's folder or URL.")],
    new: Annotated[str, typer.Argument(help="The model to compare with it.")],
    top: Top = 20,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show the words that came, went and changed their meaning.

    Example: distembed diff mine.zarr next.zarr
    """
    differences = distembed.diff(old, new, top, **options)
    if json:
        print_json(differences)
    else:
        show_differences(differences, top)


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
    """Write synonyms for Solr or Elasticsearch.

    Doubtful pairs are written as candidates, for you to review.

    Example: distembed thesaurus mine.zarr -o synonyms.txt
    """
    result = distembed.thesaurus(
        model,
        output,
        allow=allow or (),
        deny=deny or (),
        antonyms=antonyms or (),
        wordnet=wordnet,
        encoding=encoding,
        **options,
    )
    if json:
        print_json(result)
    else:
        print_line(
            f"{result['output']}: {result['words']:,} words in {result['pairs']:,} active pairs; "
            f"{result['candidates']:,} candidates to review; "
            f"{result['left_out']:,} antonyms left out"
        )
