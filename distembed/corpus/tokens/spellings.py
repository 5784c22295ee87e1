"""Many short strings in one buffer, so that millions cost no Python objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from distembed.kernels import spans
from distembed.kernels.spans import PADDING

# The kernels read several bytes at a time, and so a little past the last string.
_PADDING_BYTES = np.zeros(PADDING, np.uint8)


@dataclass(frozen=True)
class Spellings:
    """A list of strings.

    Attributes
    ----------
    letters
        The strings' UTF-8 end to end, and then `PADDING` spare bytes; uint8.
    lengths
        Each string's length in bytes; int32.
    """

    letters: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, words: Iterable[str]) -> Spellings:
        encoded = [word.encode(errors="replace") for word in words]
        letters = np.frombuffer(bytearray().join([*encoded, _PADDING_BYTES.data]), np.uint8)
        lengths = np.fromiter(map(len, encoded), np.int32, len(encoded))
        return cls(letters, lengths)

    @classmethod
    def cut(cls, text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Spellings:
        """Copy strings out of a padded buffer of bytes."""
        letters = spans.copy_spans(text, starts.astype(np.int64, copy=False), lengths)
        return cls(letters, lengths)

    @classmethod
    def join(cls, lists: Sequence[Spellings]) -> Spellings:
        """Put lists end to end. There may be none."""
        letters = [spellings.letters[:-PADDING] for spellings in lists]
        lengths = [spellings.lengths for spellings in lists]
        letters.append(_PADDING_BYTES)
        lengths.append(np.empty(0, np.int32))
        return cls(np.concatenate(letters), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return self.letters.nbytes + self.lengths.nbytes

    def starts(self) -> np.ndarray:
        """Return where each string starts in `letters`."""
        return spans.starts_of(self.lengths)

    def take(self, indices: np.ndarray) -> Spellings:
        return self.cut(self.letters, self.starts()[indices], self.lengths[indices])

    def hashes(self) -> np.ndarray:
        """Return a 64-bit hash of each string, which is the same in every process."""
        return spans.hash_spans(self.letters, self.starts(), self.lengths)

    def intern(self) -> tuple[np.ndarray, np.ndarray]:
        """Give equal strings one id. Return each string's id, and each id's first occurrence."""
        return spans.intern(self.letters, self.starts(), self.lengths)

    def find(self, others: Spellings) -> np.ndarray:
        """Return where each of `others` stands among these distinct strings, or `len(self)`."""
        return SpellingTable.of(self).find(others)

    def are_line_ends(self) -> np.ndarray:
        return (self.lengths == 1) & (self.letters[self.starts()] == ord("\n"))

    def to_list(self) -> list[str]:
        letters = self.letters.tobytes()
        edges = [0, *np.cumsum(self.lengths).tolist()]
        return [letters[start:stop].decode() for start, stop in pairwise(edges)]


class SpellingTable(NamedTuple):
    """Distinct strings in a hash table, for many searches."""

    spellings: Spellings
    starts: np.ndarray
    slots: np.ndarray

    @classmethod
    def of(cls, spellings: Spellings) -> SpellingTable:
        starts = spellings.starts()
        return cls(
            spellings, starts, spans.hash_table(spellings.letters, starts, spellings.lengths)
        )

    def find(self, others: Spellings) -> np.ndarray:
        """Return where each of `others` stands among the strings, or else their number."""
        known = (self.spellings.letters, self.starts, self.spellings.lengths)
        return spans.find_spans(self.slots, known, others.letters, others.starts(), others.lengths)
