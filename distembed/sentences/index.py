"""Making a search index of a collection, and keeping it in line with the collection's files."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, TypedDict, Unpack

from distembed.config import IndexOptions, Resources, Workers, refuse_unknown
from distembed.config.keywords import IndexKeywords
from distembed.corpus.files.sources import find_files
from distembed.corpus.lists.text_pairs import read_text_pairs
from distembed.corpus.reading import statistics
from distembed.corpus.tokens.terms import Analyser, stemmer_version
from distembed.errors import CorpusWarning, DamagedModelError, DistembedError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.model.retrieval.encoder import WIDTH
from distembed.model.retrieval.index import Index
from distembed.runtime.runner import Runner, open_runner
from distembed.sentences.indexing.documents import Collection, corpus_stage, shown_names
from distembed.sentences.indexing.passage_vectors import passages_stage
from distembed.sentences.indexing.sample import Teaching, sample_stage
from distembed.sentences.indexing.start import start_stage
from distembed.sentences.indexing.training import training_stage
from distembed.sentences.indexing.vocabulary import (
    departed_rows,
    fewer_vectors_stage,
    vocabulary_stage,
)
from distembed.store.location import Location, PathLike
from distembed.store.manifest import (
    AnyStage,
    StoredStage,
    fingerprint,
    finished_manifest,
    new_manifest,
    read_manifest,
)

# The encoder is trained again once this share of the text that it was trained on has changed.
RETRAIN_SHARE = 0.2
# The stages that hold the encoder, and those that only its training needs.
_ENCODER_STAGES = ("vocabulary", "vectors", "pooling")
_TRAINING_STAGES = ("sample", "start")
# A lone document of more bytes than this is probably a file of many.
_LONG_DOCUMENT = 20_000


class Training(TypedDict):
    """What the manifest says of the encoder's training.

    Attributes
    ----------
    name
        The folder in which its vectors were first stored.
    settings
        The fingerprint of all that it depends on, apart from the collection.
    size, changed
        The bytes of the collection at that time, and of the text that has come or gone since.
    """

    name: str
    settings: str
    size: int
    changed: int


def index(
    corpus: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: Model | PathLike | None = None,
    pairs: PathLike | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[IndexKeywords],
) -> Index:
    """Index a collection for search. Run it again, and the index follows the files.

    A document is a file or a record, or what `unit` says. Only new and changed text is analysed.
    The span encoder is trained again once a fifth of the collection has changed.

    Parameters
    ----------
    corpus
        A file, folder, glob or URL, or a list of them.
    output
        The index's folder or URL. It must be new, empty, or an index.
    model
        A general model or its path. Its word vectors add what the collection cannot teach.
    pairs
        A file of texts that belong together, such as questions and their answers.
    storage_options, progress
        As for `build`.
    **options
        Any other flag of `distembed index`, with underscores: `id_field="url"`, `language="de"`.

    Examples
    --------
    >>> index = distembed.index("texts", "texts.zarr", unit="line")
    >>> hits = index.search("bushfires near Sydney", topn=3)
    >>> len(hits), "fire" in hits[0]["passage"]
    (3, True)
    """
    refuse_unknown(options, IndexOptions.names() + Workers.names())
    chosen = IndexOptions.pick(options)
    names = [corpus] if isinstance(corpus, str | os.PathLike) else list(corpus)
    files = find_files(names, storage_options)
    shown = shown_names(files, [Location.of(name, storage_options) for name in names])
    collection = Collection(files, shown, chosen, Analyser.of_language(chosen.language))
    text_pairs = []
    if pairs:
        text_pairs = read_text_pairs(Location.of(pairs, storage_options), chosen.encoding)
    general = None if model is None else as_model(model, storage_options)
    teaching = Teaching(text_pairs, general)

    root = Location.of(output, storage_options)
    first_stage = corpus_stage(collection)
    with open_runner(root, Resources.pick(options), progress, first_stage, "index") as runner:
        try:
            manifest = _run(runner, collection, teaching, checks_all=False)
        except DamagedModelError:
            runner.check_stages_again()
            manifest = _run(runner, collection, teaching, checks_all=True)
        runner.publish(manifest, keep_previous=False)
    return Index(*finished_manifest(root))


def _run(
    runner: Runner, collection: Collection, teaching: Teaching, checks_all: bool
) -> dict[str, Any]:
    """Make the stages that are out of date, and return the manifest."""
    old_manifest = read_manifest(runner.root) or {}
    old = _stored_stages(runner.root, old_manifest)
    # Where no file has changed, the run can only be meant as a repair.
    old_corpus = old_manifest.get("stages", {}).get("corpus")
    is_unchanged = corpus_stage(collection).folder([]) == old_corpus
    checks_all = checks_all or is_unchanged
    stages = runner.run([corpus_stage(collection, old.get("corpus"), checks_all)])
    corpus = stages["corpus"]
    _warn(collection, corpus)

    settings = fingerprint(collection.analysis, teaching.fingerprint(), collection.options.seed)
    training = old_manifest.get("training")
    if training and not is_unchanged:
        change = max(corpus.record["added"], corpus.record["removed"])
        training = {**training, "changed": training["changed"] + change}
    if training and _is_current(training, settings) and _are_valid(runner, old):
        stages |= _without_departed_words(runner, old, corpus)
        dropped = old_manifest["dropped"]
    else:
        stages |= _train(runner, corpus, collection, teaching)
        folder = stages["vectors"].folder
        training = Training(name=folder, settings=settings, size=corpus.record["size"], changed=0)
        dropped = {name: stages.pop(name).brief() for name in _TRAINING_STAGES}
    trusted = None if checks_all else old.get("passages")
    last_stage = passages_stage(corpus, stages["vectors"], training["name"], trusted)
    stages |= runner.run([last_stage], **stages)

    options = {
        **collection.options.subset(*collection.options.names()),
        "dim": WIDTH,
        "pooling": "saturated",
        "pairs": len(teaching.pairs) or None,
        "model": teaching.general.internal.root.name if teaching.general else None,
    }
    return {
        **new_manifest(stages.values(), options, asdict(collection.analyser.tokeniser)),
        "order": ["corpus", *_TRAINING_STAGES, *_ENCODER_STAGES, "passages"],
        "dropped": dropped,
        "stemmer": {"language": collection.analyser.language, "version": stemmer_version()},
        "training": training,
    }


def _train(
    runner: Runner, corpus: AnyStage, collection: Collection, teaching: Teaching
) -> dict[str, AnyStage]:
    seed = collection.options.seed
    stages = runner.run([sample_stage(corpus.record, collection.analyser, teaching)], corpus=corpus)
    sample = stages["sample"].record
    later_stages = [
        vocabulary_stage("sample"),
        start_stage(sample, teaching.general, seed),
        training_stage(sample, seed),
        pooling_stage(WIDTH, seed, with_text=False),
    ]
    return stages | runner.run(later_stages, **stages)


def _without_departed_words(
    runner: Runner, old: Mapping[str, AnyStage], corpus: AnyStage
) -> dict[str, AnyStage]:
    """Return the encoder's stages. A word that has left the collection must leave them too."""
    stages = {name: old[name] for name in _ENCODER_STAGES}
    # If the old catalogue was lost, all text counts as added, and nothing says what has gone.
    has_only_grown = not corpus.record["removed"] and corpus.record["added"] < corpus.record["size"]
    if has_only_grown:
        return stages
    departed = departed_rows(runner.engine, stages["vocabulary"], corpus)
    if departed:
        copies = [
            vocabulary_stage("vocabulary", departed),
            fewer_vectors_stage(stages["vectors"], departed),
        ]
        stages |= runner.run(copies, **stages)
    return stages


def _stored_stages(root: Location, manifest: Mapping[str, Any]) -> dict[str, AnyStage]:
    """Open those stages of the index that is there whose records can be read."""
    found = {
        name: StoredStage.find(root, folder) for name, folder in manifest.get("stages", {}).items()
    }
    return {name: stage for name, stage in found.items() if stage}


def _is_current(training: Training, settings: str) -> bool:
    has_changed_little = training["changed"] <= RETRAIN_SHARE * training["size"]
    return training["settings"] == settings and has_changed_little


def _are_valid(runner: Runner, old: Mapping[str, AnyStage]) -> bool:
    """Say whether the encoder's stages are all there, and undamaged."""
    try:
        for name in _ENCODER_STAGES:
            runner.require_valid(old[name])
    except (KeyError, DistembedError):
        return False
    return True


def _warn(collection: Collection, corpus: AnyStage) -> None:
    statistics.warn_of_losses(corpus.record["account"])
    is_one_long_text = corpus.record["documents"] == 1 and corpus.record["size"] > _LONG_DOCUMENT
    if is_one_long_text and not collection.options.unit:
        warnings.warn(
            "The corpus is one document, so each query has one hit. To search within it, pass "
            "--unit line or --unit paragraph.",
            CorpusWarning,
            stacklevel=4,
        )
