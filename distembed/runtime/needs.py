"""Each stage's need of memory and disk, for the stage itself and for `plan`.

The factors count a task's arrays, and the out-of-core benchmark checks them against measurement.
"""

from dataclasses import replace

from distembed.errors import InputError
from distembed.runtime.budget import Need, shown_size
from distembed.store.location import Location

MB = 1_000_000
BYTES_PER_SPELLING = 100
BYTES_PER_COUNTED_TOKEN = 28
BYTES_PER_MERGED_ENTRY = 10
DISK_PER_TOKEN, DISK_PER_NONZERO = 2.6, 2.0
POOLED_TOKENS = 1 << 22
_BYTES_PER_WORD = 160  # A Python string, its place in a list or a dict, and a few numbers.
_BYTES_PER_TEXT_BYTE = 20
_FEWER_WORDS = "raise --min-count"
_SMALLER = "lower --partition-size"


def reading(partition_size: int) -> Need:
    """For any stage that takes the text or its tokens a partition at a time."""
    return Need(16 * MB + _BYTES_PER_TEXT_BYTE * partition_size, remedy=_SMALLER)


def rewriting(partition_size: int, words: int = 0) -> Need:
    """For the stages that drop lines, join phrases or build hierarchies."""
    task = 16 * MB + 2 * _BYTES_PER_TEXT_BYTE * partition_size
    return Need(task, resident=words * _BYTES_PER_WORD, remedy=_SMALLER)


def vocabulary(spellings: int, words: int = 0) -> Need:
    """`spellings` is the most in one chunk; `words` are those that reach the minimum count."""
    least = 16 * MB + 2 * spellings * BYTES_PER_SPELLING
    return Need(least, 400 * MB, words * _BYTES_PER_WORD, _FEWER_WORDS if words else _SMALLER)


def lookups(words: int) -> int:
    """Return what a task takes to find its tokens in the vocabulary."""
    return 16 * MB + 50 * words


def cooccurrence(words: int, strip_nonzeros: int, chunk_tokens: int, segment_tokens: int) -> Need:
    merging = 2 * strip_nonzeros * BYTES_PER_MERGED_ENTRY
    return Need(
        lookups(words) + max(merging, chunk_tokens * BYTES_PER_COUNTED_TOKEN),
        lookups(words) + max(merging, segment_tokens * BYTES_PER_COUNTED_TOKEN),
        100 * words,
        f"{_FEWER_WORDS} or {_SMALLER}",
    )


def weights(words: int, strip_nonzeros: int) -> Need:
    return Need(16 * MB + 8 * strip_nonzeros, resident=100 * words, remedy=_FEWER_WORDS)


def similarity(words: int, block_nonzeros: int, block_words: int, columns: int) -> Need:
    """For writing or reducing the stored matrix."""
    task = 16 * MB + 16 * block_words**2 + 28 * block_nonzeros + 256 * columns
    return Need(task, resident=40 * words, remedy="use --similarity implicit")


def eigenpairs(words: int, strip_words: int, dim: int, basis_columns: int) -> Need:
    """A task holds a few strips of blocks; the client, the basis's small square matrices."""
    task = 48 * MB + 6 * 4 * strip_words * (dim + 64)
    return Need(task, resident=40 * words + 40 * basis_columns**2, remedy="lower --dim")


def subwords(words: int, fitted: int, ngrams: int, dim: int) -> Need:
    """A task either sorts the fitted words' n-grams, or fits sixteen dimensions."""
    fitting = max(560 * fitted, 400 * fitted + 280 * min(ngrams, 4 * fitted))
    remedy = "lower --max-ngrams, or pass --no-subwords"
    return Need(16 * MB + max(fitting, 160_000 * dim), 0, words * _BYTES_PER_WORD, remedy)


def pooling(words: int, tokens: int, dim: int) -> Need:
    """For sampling passages from `tokens` at a time, and then pooling them on the client."""
    resident = words * _BYTES_PER_WORD + 20 * min(words, 16_384) * dim
    return Need(lookups(words) + 16 * tokens, resident=resident, remedy=_FEWER_WORDS)


def embedding(words: int, ngrams: int, dim: int, rows: int, partition_size: int) -> Need:
    """Each process holds the model. A task's result waits while a few more are computed."""
    task = reading(partition_size).task + 4 * dim * (8 * rows + partition_size // 40)
    resident = words * _BYTES_PER_WORD + 4 * dim * (words + ngrams)
    return Need(task, resident=resident, remedy=f"{_SMALLER}, or use a smaller model")


def keeping_text(need: Need, text_bytes: int) -> Need:
    """For `embed`, when each result also holds this much text."""
    return replace(need, task=need.task + 12 * text_bytes, remedy="drop --keep-text")


def with_dask_ml(need: Need) -> Need:
    return replace(need, resident=need.resident + 200 * MB)


def grouping(words: int, dim: int, rows: int, groups: int, sampled: int) -> Need:
    """The client holds a sample and the frequent words."""
    resident = words * _BYTES_PER_WORD + 4 * dim * (4 * sampled + 40_000)
    task = 16 * MB + rows * (24 * dim + 16 * groups)
    return with_dask_ml(Need(task, resident=resident, remedy="lower --groups"))


def require_disk(place: Location, size: float, what: str, remedy: str) -> None:
    """Refuse to write `size` bytes where they cannot fit. What `place` holds counts as written."""
    free = place.free_bytes()
    if free is not None and size > free and size > free + place.stored_bytes():
        raise InputError(
            f"Storing {what} needs about {shown_size(size)}, and the disk of {place.parent} has "
            f"{shown_size(free)} free. Make room, or {remedy}."
        )
