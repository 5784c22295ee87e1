"""Named sets of defaults for `build`."""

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
