"""Word and sentence vectors from text corpora, out of core and distributed."""

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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

# Python binds a package to its parent when it is first imported, and `rce` is to be the function.
importlib.import_module("distembed.rce")
del globals()["rce"]

if TYPE_CHECKING:
    from distembed.analysis.cluster import cluster
    from distembed.analysis.diff import diff
    from distembed.analysis.evaluate import evaluate
    from distembed.analysis.explain import explain
    from distembed.analysis.report.write_report import write_report
    from distembed.analysis.sweep import sweep
    from distembed.analysis.thesaurus import thesaurus
    from distembed.corpus.inspect import inspect
    from distembed.model.import_vectors import import_vectors
    from distembed.model.load import load
    from distembed.model.model import Model
    from distembed.model.retrieval.index import Index
    from distembed.model.slim import slim
    from distembed.rce.hierarchy import hierarchy
    from distembed.rce.rce import rce
    from distembed.releases.diff_releases import diff_releases
    from distembed.releases.list_releases import list_releases
    from distembed.releases.rebuild import rebuild
    from distembed.releases.rollback import rollback
    from distembed.runtime.verify import verify
    from distembed.sentences.embed import embed
    from distembed.sentences.fit_sif import fit_sif
    from distembed.sentences.index import index
    from distembed.sentences.search import search
    from distembed.sentences.transformer import SentenceVectorizer
    from distembed.words.build import build
    from distembed.words.guide import guide
    from distembed.words.plan import plan
    from distembed.words.update import update

__all__ = [
    "ConvergenceWarning",
    "CorpusWarning",
    "DamagedModelError",
    "DistembedError",
    "EmptySentenceWarning",
    "GateError",
    "Index",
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
    "index",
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
    "update",
    "verify",
    "write_report",
]

# Imported on first use, so that reading a model loads no scheduler and no compiler.
_HOMES = {
    "Index": "model.retrieval.index",
    "Model": "model.model",
    "SentenceVectorizer": "sentences.transformer",
    "build": "words.build",
    "cluster": "analysis.cluster",
    "diff": "analysis.diff",
    "diff_releases": "releases.diff_releases",
    "embed": "sentences.embed",
    "evaluate": "analysis.evaluate",
    "explain": "analysis.explain",
    "fit_sif": "sentences.fit_sif",
    "guide": "words.guide",
    "update": "words.update",
    "hierarchy": "rce.hierarchy",
    "import_vectors": "model.import_vectors",
    "index": "sentences.index",
    "inspect": "corpus.inspect",
    "list_releases": "releases.list_releases",
    "load": "model.load",
    "plan": "words.plan",
    "rce": "rce.rce",
    "rebuild": "releases.rebuild",
    "rollback": "releases.rollback",
    "search": "sentences.search",
    "slim": "model.slim",
    "sweep": "analysis.sweep",
    "thesaurus": "analysis.thesaurus",
    "verify": "runtime.verify",
    "write_report": "analysis.report.write_report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'distembed' has no attribute {name!r}")
    with _without_collecting():
        return getattr(importlib.import_module(f"distembed.{_HOMES[name]}"), name)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Importing makes many objects and no garbage. Searching them would add a third to its time."""
    modules = len(sys.modules)
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # The two calls move them to the oldest generation, without a search.
        if was_collecting:
            gc.enable()
