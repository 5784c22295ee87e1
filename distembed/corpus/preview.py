"""A look at how a corpus will be read, before a long run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from distembed.config import TextOptions, refuse_unknown
from distembed.corpus.parts import call_tokeniser
from distembed.corpus.tokenisation import Corpus, find_sources, tokeniser_of
from distembed.errors import InputError
from distembed.readers import account
from distembed.readers.blocks import stream_blocks
from distembed.readers.detection import detect_layout
from distembed.readers.layout import Layout, Reading
from distembed.readers.source_file import SourceFile
from distembed.readers.text_files import OpenText

_BLOCK_BYTES = 1 << 14
_MOST_BLOCKS = 256
_CHARACTERS_OF_A_LINE = 2000


def inspect(
    corpus: Corpus,
    *,
    lines: int = 3,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Detect each file's format, and tokenise the start of the first file of each kind.

    Parameters
    ----------
    corpus, storage_options
        As for `build`, but not a dask.bag.
    lines
        How many lines with tokens to return, each cut after 2,000 characters.
    **options
        The options of `build` that say how text is read, such as `encoding` and `unit`.

    Returns
    -------
    list of dict
        For each kind of file: its `format`, `encoding`, `compression` and `text_field`; the number
        of `files` and their `bytes`; the first `file` and its first `lines` of tokens; and whether
        they look `unsegmented`. A file that would be refused is listed alone, with its `error`.
    """
    refuse_unknown(options, TextOptions.names())
    chosen, files = TextOptions.pick(options), find_sources(corpus, storage_options)
    if not isinstance(files, list) or lines < 0:
        raise InputError("Give files, folders, globs or URLs to inspect, and 0 or more lines.")
    kinds: dict[Any, dict[str, Any]] = {}
    for file in files:
        try:
            kind = _note(file, chosen, lines, kinds)
        except InputError as error:
            kind = kinds[file] = {"file": str(file.location), "error": str(error)}
        kind |= {"files": kind.get("files", 0) + 1, "bytes": kind.get("bytes", 0) + file.size}
    return list(kinds.values())


def _note(
    file: SourceFile, options: TextOptions, lines: int, kinds: dict[Any, dict[str, Any]]
) -> dict[str, Any]:
    """Return the entry of the file's kind, which its first file fills in."""
    reading = Reading.of(options, _BLOCK_BYTES)
    with file.text(reading) as text:
        layout = detect_layout(text, reading)
        key = account.kind_of(text, layout), layout.text_field
        if key in kinds and (kinds[key]["lines"] or not lines):
            text.check_head()
            return kinds[key]
        shown = list(islice(_token_lines(text, layout, options), lines))
    kinds.setdefault(key, {}).update(
        format=layout.format,
        encoding=None if layout.format == "parquet" else text.encoding,
        compression=text.compression,
        text_field=layout.text_field,
        file=str(file.location),
        lines=shown,
        unsegmented=account.lacks_spaces(" ".join(map(" ".join, shown)).encode()),
    )
    return kinds[key]


def _token_lines(text: OpenText, layout: Layout, options: TextOptions) -> Iterator[list[str]]:
    tokeniser = tokeniser_of(options)
    for block in islice(stream_blocks(text, layout), _MOST_BLOCKS):
        for line in block.text(Counter()).decode().split("\n"):
            if len(line) > _CHARACTERS_OF_A_LINE:
                line = line[:_CHARACTERS_OF_A_LINE].rsplit(" ", 1)[0]
            own = options.tokeniser
            if tokens := call_tokeniser(own, line) if callable(own) else tokeniser(line):
                yield tokens
