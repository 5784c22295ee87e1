"""The info command."""

import distembed
from distembed.cli.flags import Json, ModelPath
from distembed.cli.output import print_json, print_table, printable
from distembed.readers.account import describe

MB = 1_000_000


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
