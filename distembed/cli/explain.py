"""The explain command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import Json, ModelPath, Top
from distembed.cli.output import print_json, print_table, printable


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
