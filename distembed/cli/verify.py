"""The verify command."""

from typing import Any

import distembed
from distembed.cli.flags import Json, ModelPath, with_flags
from distembed.cli.output import print_json, printable
from distembed.config import Workers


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
            f"Missing or damaged objects: {len(damaged):,}. To repair them, run the build or "
            "the rebuild again."
        )
