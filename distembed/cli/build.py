"""The build command."""

from typing import Any

import distembed
from distembed.cli.flags import CorpusPaths, Json, Output, with_flags
from distembed.cli.summaries import show_model
from distembed.config import BuildOptions, Resources


@with_flags(BuildOptions, Resources, table="build")
def build(
    corpus: CorpusPaths, output: Output, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Build word vectors from text. Stages that MODEL already holds are reused."""
    show_model(distembed.build(corpus, output, **options), json)
