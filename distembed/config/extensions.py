"""The five tables through which distembed grows: a new kind is one file and one line here.

Entries are imported on first use, so options and flags can list them without loading their code.
"""

import pkgutil
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from distembed.errors import InputError

_resolved = cache(pkgutil.resolve_name)


class Table(Mapping[str, Any]):
    """Names, each with the object at a "module:attribute"."""

    def __init__(self, homes: dict[str, str]) -> None:
        self.homes = homes

    def __getitem__(self, name: str) -> Any:
        return _resolved(self.homes[name])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.homes

    def __iter__(self) -> Iterator[str]:
        return iter(self.homes)

    def __len__(self) -> int:
        return len(self.homes)


# Each is a `Format`. A file has the first that recognises it, and is plain text if none does.
READERS = Table(
    {
        "text": "distembed.readers.formats.plain_text:PlainText",
        "parquet": "distembed.readers.formats.parquet_table:ParquetTable",
        "arrow": "distembed.readers.formats.arrow_table:ArrowTable",
        "warc": "distembed.readers.formats.web_archive:WebArchive",
        "wikiextractor": "distembed.readers.formats.wikiextractor:WikiExtractor",
        "mediawiki": "distembed.readers.formats.mediawiki:MediaWiki",
        "html": "distembed.readers.formats.html_page:HtmlPage",
        "conllu": "distembed.readers.formats.treebank:Treebank",
        "subtitles": "distembed.readers.formats.subtitles:Subtitles",
        "smart": "distembed.readers.formats.smart:Smart",
        "json": "distembed.readers.formats.json_array:JsonArray",
        "jsonl": "distembed.readers.formats.json_lines:JsonLines",
        "csv": "distembed.readers.formats.csv_table:CsvTable",
    }
)

# Each is a `ContextKind`.
CONTEXTS = Table(
    {
        "window": "distembed.contexts.kinds.nearby:NEARBY",
        "rce": "distembed.contexts.kinds.addon:ADDON",
    }
)

# Each takes the options, and returns a `Stage` from vectors to vectors or None. They run in order.
VECTOR_STEPS = Table(
    {
        "refinement": "distembed.words.refinement:refinement_stage",
        "placement": "distembed.words.placement:placement_stage",
        "subwords": "distembed.words.subwords:subwords_stage",
    }
)

# Each is a function from `Sentences` to one vector for each.
POOLINGS = Table(
    {
        "compact": "distembed.model.poolings.hybrid:compact",
        "hybrid": "distembed.model.poolings.hybrid:hybrid",
        "mean": "distembed.model.poolings.mean:mean",
        "rce": "distembed.model.poolings.recursive:recursive",
        "sif": "distembed.model.poolings.sif:sif",
        "rce-sif": "distembed.model.poolings.sif:recursive_sif",
    }
)

# Each is an `Export`.
EXPORTS = Table(
    {
        "word2vec": "distembed.exchange.exports.word2vec:TEXT",
        "word2vec-binary": "distembed.exchange.exports.word2vec:BINARY",
        "glove": "distembed.exchange.exports.word2vec:GLOVE",
        "gensim": "distembed.exchange.exports.keyed_vectors:KEYED_VECTORS",
        "parquet": "distembed.exchange.exports.parquet:PARQUET",
        "projector": "distembed.exchange.exports.projector:PROJECTOR",
        "fasttext": "distembed.exchange.exports.fasttext_binary:FASTTEXT",
        "model2vec": "distembed.exchange.exports.static_model:MODEL2VEC",
        "spacy": "distembed.exchange.exports.spacy_pipeline:SPACY",
        "npy": "distembed.exchange.exports.tensors:NPY",
        "safetensors": "distembed.exchange.exports.tensors:SAFETENSORS",
    }
)


def export_format(name: str, chosen: str | None) -> str:
    """Unless one is chosen, take the export whose pattern is last to match a file's name."""
    if chosen is not None and chosen not in EXPORTS:
        raise InputError(f"--format cannot be {chosen!r}. Choose from {', '.join(EXPORTS)}.")
    bare = re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())
    return chosen or [kind for kind in EXPORTS if re.search(EXPORTS[kind].names, bare)][-1]
