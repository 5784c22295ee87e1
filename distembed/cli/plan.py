"""The plan command."""

from typing import Any

import distembed
from distembed.cli.flags import CorpusPaths, Json, with_flags
from distembed.cli.output import print_json, print_table
from distembed.config import BuildOptions, Resources
from distembed.runtime.budget import shown_size


@with_flags(BuildOptions, Resources, table="build")
def plan(corpus: CorpusPaths, json: Json = False, *, options: dict[str, Any]) -> None:
    """Estimate a build's memory, disk and tasks from a sample of CORPUS."""
    found = distembed.plan(corpus, **options)
    if json:
        print_json(found)
    else:
        sizes = [f"{_rounded(found[name]):,}" for name in ("tokens", "words", "nonzeros")]
        print("About {} tokens, {} words and {} non-zeros.\n".format(*sizes))
        rows = [
            (name, shown_size(stage["least_memory"]), shown_size(stage["disk"]), stage["tasks"])
            for name, stage in [*found["stages"].items(), ("in all", found)]
        ]
        print_table(["stage", "least memory", "disk", "tasks"], rows)
        print(f"\nThe memory budget is {shown_size(found['memory'])}.", end=" ")
        print(f"What does not fit takes up to {shown_size(found['scratch'])} more of disk.")
    if found["problem"]:
        raise distembed.InputError(found["problem"])


def _rounded(number: int) -> int:
    return round(number, 2 - len(str(number)))
