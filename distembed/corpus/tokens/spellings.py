"""Many short strings in one buffer, so that millions cost no Python objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from distembed.kernels import spans
from distembed.kernels.spans import PADDING

_SPARE = np.zeros(PADDING, np.uint8)


@dataclass(frozen=True)
class Spellings:
    """UTF-8 strings end to end in `letters`, which has `PADDING` spare bytes after them."""

    letters: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, words: Iterable[str]) -> Spellings:
        encoded = [word.encode(errors="replace") for word in words]
        letters = np.frombuffer(bytearray().join([*encoded, _SPARE.data]), np.uint8)
        return cls(letters, np.fromiter(map(len, encoded), np.int32, len(encoded)))

    @classmethod
    def cut(cls, text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Spellings:
        return cls(spans.copy_spans(text, starts.astype(np.int64, copy=False), lengths), lengths)

    @classmethod
    def join(cls, parts: Sequence[Spellings]) -> Spellings:
        letters = np.concatenate([*(part.letters[:-PADDING] for part in parts), _SPARE])
        return cls(letters, np.concatenate([np.empty(0, np.int32), *(p.lengths for p in parts)]))

    def __len__(self) -> int:
        return len(self.lengths)

    def __sizeof__(self) -> int:
        return self.letters.nbytes + self.lengths.nbytes

    def starts(self) -> np.ndarray:
        return spans.starts_of(self.lengths)

    def take(self, numbers: np.ndarray) -> Spellings:
        return self.cut(self.letters, self.starts()[numbers], self.lengths[numbers])

    def hashes(self) -> np.ndarray:
        return spans.hash_spans(self.letters, self.starts(), self.lengths)

    def intern(self) -> tuple[np.ndarray, np.ndarray]:
        """Number the distinct strings; return each string's number and each number's first."""
        return spans.intern(self.letters, self.starts(), self.lengths, len(self))

    def find(self, others: Spellings) -> np.ndarray:
        """Return where each of `others` stands among these distinct strings, or `len(self)`."""
        both = self.join([self, others])
        return spans.intern(both.letters, both.starts(), both.lengths, len(self))[0][len(self) :]

    def are_line_ends(self) -> np.ndarray:
        return (self.lengths == 1) & (self.letters[self.starts()] == ord("\n"))

    def to_list(self) -> list[str]:
        letters, stops = self.letters.tobytes(), np.cumsum(self.lengths).tolist()
        return [
            letters[start:stop].decode() for start, stop in zip([0, *stops], stops, strict=False)
        ]
