"""The tables through which distembed grows: a new kind is one file and one line here.

Entries are imported on first use, so options and flags can list them without loading their code.
"""

import mimetypes
import os
import pkgutil
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from distembed.errors import InputError

# Endings of formats for data and models, which Python's own table of media types lacks.
_DATA_ENDINGS = re.compile(
    r"\.(jsonl|ndjson|geojson|bson|ya?ml|toml|msgpack|cbor|xls[xmb]|ods|numbers|docx|odt|md|tab|psv"
    r"|npy|npz|mat|mtx|rds|rdata|rda|dta|sav|arff|h5|hdf5?|zarr|parquet|pq|arrow|ipc|feather|orc|avro"
    r"|lance|db|sql|sqlite3?|duckdb|lmdb|pkl|pickle|joblib|model|gensim|kv|pt|pth|ckpt|safetensors"
    r"|onnx|gguf|pb|tflite|keras|h5ad|ftz|fifu|floret|magnitude|faiss|index|ann|hnsw|[fbi]vecs"
    r"|7z|rar|tgz|tbz2?|txz|lz4|lzma|lz|br|zstd|gzip|bzip2|snappy|z)"
)

_import_object = cache(pkgutil.resolve_name)


class Table(Mapping[str, Any]):
    """A mapping from names to objects, which `import_paths` gives as "module:attribute"."""

    def __init__(self, import_paths: dict[str, str]) -> None:
        self.import_paths = import_paths

    def __getitem__(self, name: str) -> Any:
        return _import_object(self.import_paths[name])

    def __contains__(self, name: object) -> bool:
        """`Mapping` would import the object to answer this."""
        return isinstance(name, str) and name in self.import_paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.import_paths)

    def __len__(self) -> int:
        return len(self.import_paths)


# The formats of input files, each a `Format`. A file has the first format that recognises it, and
# is plain text if none does.
READERS = Table(
    {
        "text": "distembed.corpus.formats.plain_text:PlainText",
        "parquet": "distembed.corpus.formats.columnar:ParquetTable",
        "arrow": "distembed.corpus.formats.columnar:ArrowTable",
        "warc": "distembed.corpus.formats.web_archive:WebArchive",
        "markdown": "distembed.corpus.formats.markdown:Markdown",
        "mail": "distembed.corpus.formats.mail:Mail",
        "wikiextractor": "distembed.corpus.formats.wiki:WikiExtractor",
        "mediawiki": "distembed.corpus.formats.wiki:MediaWiki",
        "html": "distembed.corpus.formats.html_page:HtmlPage",
        "conllu": "distembed.corpus.formats.treebank:Treebank",
        "subtitles": "distembed.corpus.formats.subtitles:Subtitles",
        "smart": "distembed.corpus.formats.smart:Smart",
        "json": "distembed.corpus.formats.json_records:JsonArray",
        "jsonl": "distembed.corpus.formats.json_records:JsonLines",
        "fasttext": "distembed.corpus.formats.labelled_lines:LabelledLines",
        "edges": "distembed.corpus.formats.edge_list:EdgeList",
        "baskets": "distembed.corpus.formats.baskets:Baskets",
        "csv": "distembed.corpus.formats.csv_table:CsvTable",
    }
)

# What `--contexts` can count as a word's context, each a `ContextKind`.
CONTEXTS = Table(
    {
        "window": "distembed.corpus.counting.counter:NEARBY",
        "rce": "distembed.rce.addon_counts:ADDON",
    }
)

# The steps after the eigenvectors, in the order in which they run. Each takes the options, and
# returns a `Stage` from vectors to vectors, or None if the options switch it off.
VECTOR_STEPS = Table(
    {
        "refinement": "distembed.words.refinement:refinement_stage",
        "placement": "distembed.words.placement:placement_stage",
        "subwords": "distembed.words.subwords:subwords_stage",
    }
)

# The choices of `--pooling`, each a function from `Sentences` to one vector for each sentence.
POOLINGS = Table(
    {
        "compact": "distembed.model.pooling.hybrid:compact",
        "hybrid": "distembed.model.pooling.hybrid:hybrid",
        "mean": "distembed.model.pooling.averages:mean",
        "rce": "distembed.rce.pooling:recursive",
        "sif": "distembed.model.pooling.averages:sif",
        "rce-sif": "distembed.rce.pooling:recursive_sif",
        "saturated": "distembed.model.pooling.averages:saturated_sum",
    }
)

# The formats that a model is exported in, each an `Export`.
EXPORTS = Table(
    {
        "word2vec": "distembed.model.exports.word2vec:TEXT",
        "word2vec-binary": "distembed.model.exports.word2vec:BINARY",
        "glove": "distembed.model.exports.word2vec:GLOVE",
        "gensim": "distembed.model.exports.gensim:KEYED_VECTORS",
        "parquet": "distembed.model.exports.tables:PARQUET",
        "projector": "distembed.model.exports.projector:PROJECTOR",
        "fasttext": "distembed.model.exports.gensim:FASTTEXT",
        "model2vec": "distembed.model.exports.model2vec:MODEL2VEC",
        "spacy": "distembed.model.exports.spacy:SPACY",
        "npy": "distembed.model.exports.tensors:NPY",
        "safetensors": "distembed.model.exports.tensors:SAFETENSORS",
        "csv": "distembed.model.exports.tables:CSV",
        "tsv": "distembed.model.exports.tables:TSV",
    }
)

# The choices of `--method`, each a function from a corpus and its options to the stages of a model.
METHODS = Table(
    {
        "build": "distembed.words.build:word_vector_stages",
        "rce": "distembed.rce.rce:rce_stages",
    }
)

# What the second paper adds to a build and to a `Model`. They lie below `distembed.rce`, so they
# cannot import it.
HIERARCHY = Table(
    {
        "text stages": "distembed.rce.contexts:sentence_stages",
        "word counts": "distembed.rce.contexts:count_centres",
        "contexts": "distembed.rce.contexts:context_rows",
        "levels": "distembed.rce.pooling:level_vectors",
    }
)

# Each says whether a file is one of distembed's outputs, which a corpus leaves out.
RECOGNISERS = Table(
    {
        "run": "distembed.corpus.files.own_outputs:is_run",
        "report": "distembed.corpus.files.own_outputs:is_report",
        "monitor": "distembed.corpus.files.own_outputs:is_monitor_file",
        "export": "distembed.model.exports.export:is_export",
        "sentence vectors": "distembed.sentences.embedded_files:is_embedded",
        "groups": "distembed.analysis.cluster:is_groups_file",
        "thesaurus": "distembed.analysis.thesaurus_formats:is_thesaurus",
    }
)


def export_format(name: str, chosen: str | None) -> str:
    """Return the chosen format, or else the last in `EXPORTS` that matches a file's name."""
    if chosen is not None:
        if chosen not in EXPORTS:
            raise InputError(f"--format cannot be {chosen!r}. Choose from {', '.join(EXPORTS)}.")
        return chosen
    matching = [kind for kind in EXPORTS if re.search(EXPORTS[kind].names, bare_name(name))]
    if matching:
        return matching[-1]
    ending = promised_ending(name)
    if ending:
        raise InputError(
            f"No export is a {ending} file. End the name in .txt, .bin, .csv, .parquet or .npy, or "
            f"give --format, one of {', '.join(EXPORTS)}."
        )
    return "word2vec"


def bare_name(name: str) -> str:
    """Return a file's name in lower case, without the ending of a compression that we write."""
    return re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())


def promised_ending(name: str) -> str | None:
    """Return a name's ending, if it makes people and programs expect more than plain text."""
    _, ending = os.path.splitext(bare_name(name))
    # Two letters more often name a language, as in wiki.ps, than a media type.
    is_long = len(ending) > len(".en")
    # A new table holds only Python's own types, which are the same on every machine.
    _, standard_types = mimetypes.MimeTypes().types_map
    media_type = standard_types.get(ending, "text/plain")
    if _DATA_ENDINGS.fullmatch(ending) or (is_long and media_type != "text/plain"):
        return ending
    return None
