"""Named sets of defaults for `build`."""

from collections.abc import Mapping
from typing import Any

_SPECTRAL = {"refine": 0, "subword_mix": 4.0, "subword_gate": False, "pooling": "sif"}
_CLASSICAL = _SPECTRAL | {
    "window_shape": "flat",
    "subsample": 0.0,
    "directional": 0,
    "max_contexts": 0,
    "totals": "corpus",
    "smoothing": 1.0,
    "mass": "equal",
    "exponent": 0.5,
    "placement": False,
    "subwords": False,
}
_PAPER = _CLASSICAL | {"target_band": (1e-6, 1.0), "context_band": (1e-6, 1e-5)}
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "spectral": _SPECTRAL,
    "items": {"tokeniser": "whitespace", "keep_case": True, "subwords": False, "directional": 0}
    | {"subsample": 0.0, "tolerance": 0.1, "refine": 4},
    "tf-cosine": _PAPER | {"weight": "tf"},
    "cp-cosine": _PAPER | {"weight": "cp"},
    "pmi-cosine": _PAPER | {"weight": "pmi"},
    "tf-hellinger": _PAPER | {"weight": "tf", "measure": "hellinger"},
    "cp-hellinger": _PAPER | {"weight": "cp", "measure": "hellinger"},
    "hpca": _CLASSICAL
    | {"weight": "tf", "measure": "hellinger", "max_contexts": 10_000, "centre": False},
    "ppmi-svd": _CLASSICAL
    | {"weight": "ppmi", "totals": "pairs", "smoothing": 0.75}
    | {"measure": "dot", "exponent": 0.25, "centre": False},
}


# Options that the first release lacked, each with the value that does what it did.
_AS_AT_FIRST = {"refine": 0, "subword_gate": False, "width": None, "order": 0.0}
_AS_AT_FIRST |= {"language": None, "phrase_length": 2, "phrase_list": None}


def recipe_of(stored: Mapping[str, Any]) -> str | None:
    """Return today's name for the recipe in a model's options. The first default is `spectral`."""
    recipe = stored.get("recipe")
    return "spectral" if recipe == "default" and "refine" not in stored else recipe


def as_first_released(options: Mapping[str, Any]) -> dict[str, Any]:
    """Spell options as the first release did, so that an upgrade is no change to a collection."""
    kept = {n: own for n, own in options.items() if n not in _AS_AT_FIRST or own != _AS_AT_FIRST[n]}
    return kept | ({"recipe": "default"} if kept.get("recipe") == "spectral" else {})
