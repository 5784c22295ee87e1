"""Named sets of defaults for `build`. An option that the user gives overrides its recipe's."""

from typing import Any

# The eigenvectors as they are, without refinement.
_SPECTRAL = {"refine": 0, "subword_mix": 4.0, "subword_gate": False, "pooling": "sif"}

# The textbook method: plain windows, every context, and nothing after the eigenvectors.
_CLASSICAL = {
    **_SPECTRAL,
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

# The first paper's set-up, which takes only rare words as contexts.
_PAPER = {**_CLASSICAL, "target_band": (1e-6, 1.0), "context_band": (1e-6, 1e-5)}

RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "spectral": _SPECTRAL,
    # For ids, such as products in baskets, whose spelling means nothing.
    "items": {
        "tokeniser": "whitespace",
        "keep_case": True,
        "subwords": False,
        "directional": 0,
        "subsample": 0.0,
        "tolerance": 0.1,
        "refine": 4,
    },
    # The first paper's five pairs of a weight and a measure.
    "tf-cosine": {**_PAPER, "weight": "tf"},
    "cp-cosine": {**_PAPER, "weight": "cp"},
    "pmi-cosine": {**_PAPER, "weight": "pmi"},
    "tf-hellinger": {**_PAPER, "weight": "tf", "measure": "hellinger"},
    "cp-hellinger": {**_PAPER, "weight": "cp", "measure": "hellinger"},
    # Hellinger PCA.
    "hpca": {
        **_CLASSICAL,
        "weight": "tf",
        "measure": "hellinger",
        "max_contexts": 10_000,
        "centre": False,
    },
    # The truncated SVD of positive PMI.
    "ppmi-svd": {
        **_CLASSICAL,
        "weight": "ppmi",
        "totals": "pairs",
        "smoothing": 0.75,
        "measure": "dot",
        "exponent": 0.25,
        "centre": False,
    },
}
