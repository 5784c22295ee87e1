"""Word and sentence vectors from text corpora, out of core and distributed."""

import importlib
from typing import TYPE_CHECKING, Any

from distembed.errors import (
    ConvergenceWarning,
    CorpusWarning,
    DamagedModelError,
    DistembedError,
    EmptySentenceWarning,
    GateError,
    InputError,
    LockedError,
    UnknownWordError,
)
from distembed.version import __version__

if TYPE_CHECKING:
    from distembed.corpus.inspecting import inspect
    from distembed.evaluation.scoring import evaluate
    from distembed.evaluation.sweeping import sweep
    from distembed.model.model import Model, load
    from distembed.model.slimming import slim
    from distembed.releases.managing import diff_releases, list_releases, rollback
    from distembed.releases.rebuilding import rebuild
    from distembed.report.grouping import cluster
    from distembed.report.writing import write_report
    from distembed.runtime.verifying import verify
    from distembed.sentences.embedding import embed
    from distembed.sentences.importing import import_vectors
    from distembed.sentences.rce import rce
    from distembed.sentences.refitting import fit_sif
    from distembed.sentences.searching import search
    from distembed.sentences.transformer import SentenceVectorizer
    from distembed.text.hierarchy import hierarchy
    from distembed.words.build import build
    from distembed.words.planning import plan

__all__ = [
    "ConvergenceWarning",
    "CorpusWarning",
    "DamagedModelError",
    "DistembedError",
    "EmptySentenceWarning",
    "GateError",
    "InputError",
    "LockedError",
    "Model",
    "SentenceVectorizer",
    "UnknownWordError",
    "__version__",
    "build",
    "cluster",
    "diff_releases",
    "embed",
    "evaluate",
    "fit_sif",
    "hierarchy",
    "import_vectors",
    "inspect",
    "list_releases",
    "load",
    "plan",
    "rce",
    "rebuild",
    "rollback",
    "search",
    "slim",
    "sweep",
    "verify",
    "write_report",
]

# Imported on first use, so that reading a model loads no scheduler and no compiler.
_HOMES = {
    "Model": "model.model",
    "SentenceVectorizer": "sentences.transformer",
    "build": "words.build",
    "cluster": "report.grouping",
    "diff_releases": "releases.managing",
    "embed": "sentences.embedding",
    "evaluate": "evaluation.scoring",
    "fit_sif": "sentences.refitting",
    "hierarchy": "text.hierarchy",
    "import_vectors": "sentences.importing",
    "inspect": "corpus.inspecting",
    "list_releases": "releases.managing",
    "load": "model.model",
    "plan": "words.planning",
    "rce": "sentences.rce",
    "rebuild": "releases.rebuilding",
    "rollback": "releases.managing",
    "search": "sentences.searching",
    "slim": "model.slimming",
    "sweep": "evaluation.sweeping",
    "verify": "runtime.verifying",
    "write_report": "report.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'distembed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"distembed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
