"""Word and sentence vectors from text corpora, out of core and distributed."""

import importlib
from typing import TYPE_CHECKING, Any

from distembed.errors import (
    ConvergenceWarning,
    DamagedModelError,
    DistembedError,
    InputError,
    UnknownWordError,
)
from distembed.version import __version__

if TYPE_CHECKING:
    from distembed.evaluation.scoring import evaluate
    from distembed.evaluation.sweeping import sweep
    from distembed.model.model import Model, load
    from distembed.words.build import build

__all__ = [
    "ConvergenceWarning",
    "DamagedModelError",
    "DistembedError",
    "InputError",
    "Model",
    "UnknownWordError",
    "__version__",
    "build",
    "evaluate",
    "load",
    "sweep",
]

# Imported on first use, so that reading a model loads no scheduler and no compiler.
_HOMES = {
    "Model": "model.model",
    "load": "model.model",
    "build": "words.build",
    "evaluate": "evaluation.scoring",
    "sweep": "evaluation.sweeping",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'distembed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"distembed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
