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
    ReplacedModelError,
    UnknownWordError,
    UnknownWordWarning,
)
from distembed.version import __version__

if TYPE_CHECKING:
    from distembed.analysis.drift import diff
    from distembed.analysis.explanation import explain
    from distembed.analysis.groups import cluster
    from distembed.analysis.synonym_files import thesaurus
    from distembed.centre_embedding.rce_model import rce
    from distembed.corpus.preview import inspect
    from distembed.evaluation.grid import sweep
    from distembed.evaluation.scores import evaluate
    from distembed.exchange.importer import import_vectors
    from distembed.guidance.guided_model import guide
    from distembed.model.model import Model, load
    from distembed.model.slim_copy import slim
    from distembed.releases.history import diff_releases, list_releases, rollback
    from distembed.releases.scheduled_run import rebuild
    from distembed.report.document import write_report
    from distembed.runtime.damage import verify
    from distembed.sentences.corpus_vectors import embed
    from distembed.sentences.nearest_rows import search
    from distembed.sentences.sif_fit import fit_sif
    from distembed.sentences.transformer import SentenceVectorizer
    from distembed.tokens.nodes import hierarchy
    from distembed.words.estimate import plan
    from distembed.words.method import build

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
    "ReplacedModelError",
    "SentenceVectorizer",
    "UnknownWordError",
    "UnknownWordWarning",
    "__version__",
    "build",
    "cluster",
    "diff",
    "diff_releases",
    "embed",
    "evaluate",
    "explain",
    "fit_sif",
    "guide",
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
    "thesaurus",
    "verify",
    "write_report",
]

# Imported on first use, so that reading a model loads no scheduler and no compiler.
_HOMES = {
    "Model": "model.model",
    "SentenceVectorizer": "sentences.transformer",
    "build": "words.method",
    "cluster": "analysis.groups",
    "diff": "analysis.drift",
    "diff_releases": "releases.history",
    "embed": "sentences.corpus_vectors",
    "evaluate": "evaluation.scores",
    "explain": "analysis.explanation",
    "fit_sif": "sentences.sif_fit",
    "guide": "guidance.guided_model",
    "hierarchy": "tokens.nodes",
    "import_vectors": "exchange.importer",
    "inspect": "corpus.preview",
    "list_releases": "releases.history",
    "load": "model.model",
    "plan": "words.estimate",
    "rce": "centre_embedding.rce_model",
    "rebuild": "releases.scheduled_run",
    "rollback": "releases.history",
    "search": "sentences.nearest_rows",
    "slim": "model.slim_copy",
    "sweep": "evaluation.grid",
    "thesaurus": "analysis.synonym_files",
    "verify": "runtime.damage",
    "write_report": "report.document",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'distembed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"distembed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
