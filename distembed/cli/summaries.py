"""What several commands print: a model that was made, and a list of neighbours."""

import warnings
from typing import Any

import distembed
from distembed.cli.output import print_json, print_table, printable, say
from distembed.readers.account import describe


def show_model(model: "distembed.Model", json: bool, read: bool = True) -> None:
    info = model.info()
    if read and info["corpus"]:
        say(describe(info["corpus"]))
    if json:
        print_json(info)
    else:
        print(printable("{location}: {words:,} words, {dim} dimensions".format(**info)))


def show_neighbours(
    model: "distembed.Model", positive: list[str], negative: list[str], top: int, json: bool
) -> None:
    with warnings.catch_warnings(action="ignore", category=distembed.UnknownWordWarning):
        found = model.most_similar(positive, negative, top)  # The lines below say more.
    guessed = [word for word in negative + positive if word not in model]
    for word in guessed:
        say(f"{word!r} is not in the vocabulary; its vector comes from its subwords.")
        if cause := model._why_unknown(word):
            say(cause)
    for word in negative + positive:
        if word in model and not model[word].any():
            say(f"{word!r} never stands near a context word in the corpus, and has a zero vector.")
    if json:
        neighbours = [{"word": word, "cosine": cosine} for word, cosine in found]
        print_json({"neighbours": neighbours, "from_subwords": guessed})
    else:
        print_table(["", ""], found)


def show_changes(found: dict[str, Any], top: int) -> None:
    flagged = f"{len(found['flagged']):,} of {found['shared']:,} shared words"
    print(f"Drift {found['drift']:.3f}. {flagged} changed beyond the noise.")
    for kind in ("new", "lost"):
        words = found[f"{kind}_words"]
        shown = ", ".join(words[:top] + ["..."] * (len(words) > top)) or "none"
        print(printable(f"{kind.title()} words ({len(words):,}): {shown}"))
    rows = [
        (own["word"], own["cosine"], own["usual"], *map(", ".join, (own["before"], own["after"])))
        for own in found["changed"]
        if own["flagged"]
    ]
    if rows:
        print()
        print_table(["changed", "cosine", "usual", "neighbours before", "neighbours after"], rows)
