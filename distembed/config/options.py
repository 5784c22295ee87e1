"""The options for running a job, reading its files and using a model.

`keywords.py` repeats every name, for type checkers.
"""

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from distembed.config.declarations import Options, WordList, option
from distembed.config.extensions import POOLINGS, READERS
from distembed.errors import InputError

# The ways to split text that a user can name. `Tokeniser` describes them.
_TOKENISERS = ("words", "identifiers", "whitespace")


@dataclass(frozen=True)
class Workers(Options):
    """Where and with what a job runs. None of these changes its result."""

    workers: int | None = option(
        None, "Resources", "Threads of a local run; by default one per core.", kind=int, low=1
    )
    memory: int | None = option(
        None,
        "Resources",
        "Limit of a local run, or of each worker; by default a share of what there is.",
        kind="size",
    )
    scheduler: str | None = option(
        None, "Resources", "Address or scheduler file of a Dask cluster.", kind=str
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler and self.workers:
            raise InputError("--workers is for local runs. Leave it out when using --scheduler.")


@dataclass(frozen=True)
class Resources(Workers):
    """Where and with what a job runs, if it reads text."""

    partition_size: int = option(4 << 20, "Resources", "Bytes of text per task.", kind="size")


@dataclass(frozen=True)
class FileOptions(Options):
    """How files are read."""

    encoding: str | None = option(
        None, "Text", "Encoding of files without a byte order mark; by default UTF-8.", kind=str
    )
    text_field: str | None = option(None, "Text", "The field that holds the text.", kind=str)
    input_format: str | None = option(
        None,
        "Text",
        "The files' format; by default it is detected.",
        kind=str,
        choices=READERS,
    )
    unit: str | None = option(
        None,
        "Text",
        "Take each line; or join wrapped lines into paragraphs; or split those into sentences.",
        kind=str,
        choices=("line", "paragraph", "sentence"),
    )
    skip_bad: bool = option(
        False, "Text", "Skip and count invalid bytes, broken records and binary files."
    )

    @property
    def splits_sentences(self) -> bool:
        """Whether each sentence is put on a line of its own."""
        return self.unit == "sentence"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoding and not _is_text_encoding(self.encoding):
            raise InputError(
                f"--encoding {self.encoding} is unknown. Try utf-8, cp1252 or utf-16-le."
            )


def _is_text_encoding(encoding: str) -> bool:
    """Python's codecs also include the likes of base64, and escapes for source code and hosts."""
    try:
        name = codecs.lookup(encoding).name
        if name in ("idna", "punycode") or "escape" in name:
            return False
        return "a".encode(name).decode(name) == "a"
    except (LookupError, ValueError):
        return False


@dataclass(frozen=True)
class TextOptions(FileOptions):
    """How text is split into tokens."""

    tokeniser: str | Callable[[str], Iterable[str]] = option(
        "words",
        "Text",
        "Take runs of letters and digits; keep the likes of C++ and v1.2 too; or split on spaces.",
        choices=_TOKENISERS,
    )
    keep_case: bool = option(False, "Text", "Do not lower-case the text.")
    language: str | None = option(
        None, "Text", "Lower I to ı, as in Turkish and Azerbaijani.", kind=str, choices=("tr", "az")
    )
    group_by: str | None = option(
        None,
        "Text",
        "Make one line of all rows that share this field, as a basket or a history.",
        kind=str,
        metavar="FIELD",
        omit_unset=True,
    )
    order_by: str | None = option(
        None,
        "Text",
        "Sort each group's rows by this field, such as a time.",
        kind=str,
        metavar="FIELD",
        omit_unset=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order_by and not self.group_by:
            raise InputError("--order-by sorts the rows of each group. Add --group-by FIELD.")
        if self.language and self.keep_case:
            raise InputError("--language only says how to lower case. Drop it, or --keep-case.")


@dataclass(frozen=True)
class EmbedOptions(FileOptions):
    """What goes along with each sentence's vector."""

    id_field: str | None = option(None, "Main", "A field to copy to the output.", kind=str)
    keep_text: bool = option(False, "Main", "Copy each sentence to the output, for `search`.")


@dataclass(frozen=True)
class IndexOptions(FileOptions):
    """What an index takes for its documents, and how it finds their terms."""

    id_field: str | None = option(
        None, "Main", "The field that hits show; by default one such as id or _id.", kind=str
    )
    language: str = option("en", "Main", "The language of the stems, such as de; or none.")
    seed: int = option(0, "Main", "Seed of everything random.", low=0, high=2**63 - 1)
    unit: str | None = option(
        None,
        "Main",
        "What a document is; by default a file or a record.",
        kind=str,
        choices=("line", "paragraph", "sentence"),
    )


@dataclass(frozen=True)
class PoolingOptions(Options):
    """How a sentence's word vectors become one. A model stores its own defaults."""

    pooling: str = option(
        "hybrid", "Sentences", "How words become a sentence's vector.", choices=POOLINGS
    )
    depth: str | int = option(
        "full", "Sentences", "RCE's levels: full, adaptive or a number.", kind="depth"
    )
    clause_words: WordList | None = option(
        None, "Sentences", "File of words that open a clause, for adaptive depth.", kind="words"
    )
    width: int | None = option(
        None,
        "Sentences",
        "Length of a hybrid vector; 1,024 unless set.",
        kind=int,
        low=1,
        high=65_536,
    )
    order: float = option(
        0.0, "Sentences", "Weight of word order in hybrid and compact; try 0.5.", low=0, high=100
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width and self.pooling != "hybrid":
            raise InputError(f"{self.pooling} pooling has no --width. Add --pooling hybrid.")
        if self.order and not self.is_hashed:
            raise InputError(f"{self.pooling} pooling has no --order. Add --pooling hybrid.")

    @property
    def is_hashed(self) -> bool:
        """Whether the pooling also hashes the words themselves into the vector."""
        return self.pooling in ("hybrid", "compact")

    @property
    def listed_clause_words(self) -> tuple[str, ...] | None:
        """The words themselves, once their file has been read."""
        assert isinstance(self.clause_words, tuple | None)
        return self.clause_words


@dataclass(frozen=True)
class ClusterOptions(Options):
    """How vectors are grouped."""

    groups: int = option(20, "Main", "How many groups.", low=1, high=10_000)
    seed: int = option(0, "Main", "Seed of everything random.", low=0, high=2**63 - 1)


@dataclass(frozen=True)
class ImportOptions(Options):
    """How a file of vectors is read."""

    member: str | None = option(None, "Main", "The file to take from an archive.", kind=str)
    counts: str | None = option(
        None, "Main", "A file with a word and its count on each line.", kind=str
    )
    skip_bad: bool = option(False, "Main", "Skip and count broken lines and invalid words.")
    tokeniser: str | None = option(
        None,
        "Main",
        "How sentences are split; by default into the words that there are.",
        kind=str,
        choices=_TOKENISERS,
    )
    keep_case: bool | None = option(
        None,
        "Main",
        "Keep capitals in queries; by default if 5% of the words have some.",
        kind=bool,
    )


@dataclass(frozen=True)
class ThesaurusOptions(Options):
    """Which words count as neighbours, and how they are written."""

    format: str | None = option(
        None,
        "Main",
        "By default as the name says, or else solr.",
        kind=str,
        choices=("solr", "csv", "tsv"),
    )
    threshold: float = option(0.75, "Main", "The least cosine.", low=-1, high=1)
    top: int = option(5, "Main", "Each must be among this many nearest to the other.", low=1)
    max_words: int = option(30_000, "Main", "Take this many frequent words; 0 for all.", low=0)
