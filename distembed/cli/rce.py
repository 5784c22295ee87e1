"""The rce command."""

from typing import Any

import distembed
from distembed.cli.flags import CorpusPaths, Json, Output, with_flags
from distembed.cli.summaries import show_model
from distembed.config import RceOptions, Resources


@with_flags(RceOptions, Resources, table="rce")
def rce(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Train word vectors for sentences by Recursive Center Embedding."""
    show_model(distembed.rce(corpus, output, **options), json)
