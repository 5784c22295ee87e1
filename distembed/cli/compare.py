"""The compare command."""

from typing import Any

import distembed
from distembed.cli.flags import Json, ModelPath, with_flags
from distembed.cli.output import print_json
from distembed.config import PoolingOptions


@with_flags(PoolingOptions, table="embed")
def compare(
    model: ModelPath, first: str, second: str, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Show the cosine of two sentences."""
    vectors = distembed.load(model).embed([first, second], **options)
    cosine = float(vectors[0] @ vectors[1])
    if json:
        print_json({"cosine": cosine})
    else:
        print(f"{cosine:.3f}")
