"""The fit-sif command."""

from typing import Any

import distembed
from distembed.cli.flags import CorpusPaths, ModelPath, with_flags
from distembed.config import FileOptions, Resources


@with_flags(FileOptions, Resources, table="embed")
def fit_sif(model: ModelPath, corpus: CorpusPaths, *, options: dict[str, Any]) -> None:
    """Refit MODEL's SIF component on your own sentences."""
    distembed.fit_sif(model, corpus, **options)
