"""The options as keyword arguments, so that an editor can complete them and check their types.

The options themselves are declared beside this file, and a test keeps the two alike. None stands
for an option's default.
"""

import os
from collections.abc import Callable, Iterable
from typing import TypedDict

from distembed.config.declarations import FrequencyRange, WordList


class WorkerKeywords(TypedDict, total=False):
    """The keywords of `Workers`."""

    workers: int | None
    memory: int | str | None
    scheduler: str | None


class ResourceKeywords(WorkerKeywords, total=False):
    """The keywords of `Resources`."""

    partition_size: int | str | None


class FileKeywords(TypedDict, total=False):
    """The keywords of `FileOptions`."""

    encoding: str | None
    text_field: str | None
    input_format: str | None
    unit: str | None
    skip_bad: bool | None


class TextKeywords(FileKeywords, total=False):
    """The keywords of `TextOptions`."""

    tokeniser: str | Callable[[str], Iterable[str]] | None
    keep_case: bool | None
    language: str | None
    group_by: str | None
    order_by: str | None


class PoolingKeywords(TypedDict, total=False):
    """The keywords of `PoolingOptions`."""

    pooling: str | None
    depth: int | str | None
    clause_words: WordList | None
    width: int | None
    order: float | None


class ModelKeywords(TextKeywords, PoolingKeywords, ResourceKeywords, total=False):
    """What `build` and `rce` have in common."""

    phrases: bool | None
    phrase_threshold: float | None
    phrase_length: int | None
    phrase_list: WordList | None
    min_count: int | None
    max_vocab: int | None
    stop_words: WordList | None
    word_list: WordList | None
    target_band: FrequencyRange | None
    dim: int | None
    window: int | None
    seed: int | None
    max_span: int | None


class BuildKeywords(ModelKeywords, total=False):
    """The keywords of `BuildOptions`."""

    dedupe: bool | None
    context_band: FrequencyRange | None
    max_contexts: int | None
    recipe: str | None
    contexts: str | None
    window_shape: str | None
    subsample: float | None
    directional: int | None
    weight: str | None
    totals: str | None
    smoothing: float | None
    shift: float | None
    measure: str | None
    mass: str | None
    centre: bool | None
    similarity: str | None
    solver: str | None
    tolerance: float | None
    max_steps: int | None
    exponent: float | None
    refine: int | None
    placement: bool | None
    subwords: bool | None
    subword_mix: float | None
    subword_gate: bool | None
    max_ngrams: int | None


class RceKeywords(ModelKeywords, total=False):
    """The keywords of `RceOptions`."""

    trainer: str | None
    epochs: int | None
    lambda_: float | None
    addon: bool | None
    threads: int | None


class SweepKeywords(BuildKeywords, RceKeywords, total=False):
    """The keywords of either method."""


class EmbedKeywords(FileKeywords, PoolingKeywords, ResourceKeywords, total=False):
    """The keywords of `EmbedOptions`."""

    id_field: str | None
    keep_text: bool | None


class UpdateKeywords(FileKeywords, ResourceKeywords, total=False):
    """The keywords of `update`."""


class SifKeywords(FileKeywords, ResourceKeywords, total=False):
    """The keywords of `fit_sif`."""


class IndexKeywords(FileKeywords, WorkerKeywords, total=False):
    """The keywords of `index`."""

    id_field: str | None
    language: str | None
    seed: int | None


class ClusterKeywords(WorkerKeywords, total=False):
    """The keywords of `ClusterOptions`."""

    groups: int | None
    seed: int | None


class ImportKeywords(TypedDict, total=False):
    """The keywords of `ImportOptions`."""

    member: str | None
    counts: str | os.PathLike[str] | None
    skip_bad: bool | None
    tokeniser: str | None
    keep_case: bool | None


class ThesaurusKeywords(TypedDict, total=False):
    """The keywords of `ThesaurusOptions`."""

    format: str | None
    threshold: float | None
    top: int | None
    max_words: int | None
