"""A look at how a corpus will be read, before a long run."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from distembed.config import TextOptions, refuse_unknown
from distembed.corpus.files.containers import members_of, reported
from distembed.corpus.files.own_outputs import OwnOutputError
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.sources import Files
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Layout, Reading
from distembed.corpus.given_texts import Corpus, find_sources
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import stream_blocks
from distembed.corpus.reading.whole_files import is_container, member_text
from distembed.corpus.tokenisation import tokeniser_of
from distembed.corpus.tokens.items import call_tokeniser
from distembed.errors import InputError
from distembed.store.location import Location

logger = logging.getLogger(__name__)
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
        As for `build`, but only files.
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
    if not isinstance(files, Files) or lines < 0:
        raise InputError("Give files, folders, globs or URLs to inspect, and 0 or more lines.")
    kinds: dict[Any, dict[str, Any]] = {}
    reading, left_out = Reading.of(chosen, _BLOCK_BYTES), Counter(files.left_out)
    for file in files:
        try:
            for location, size, opening in _texts_in(file, reading, left_out):
                try:
                    with reported(file.location), opening as text:
                        kind = _note(text, reading, chosen, lines, kinds)
                except OwnOutputError:
                    left_out[statistics.OWN_OUTPUTS] += 1
                    continue
                except InputError as error:
                    kind = kinds[location] = {"file": str(location), "error": str(error)}
                kind |= {"files": kind.get("files", 0) + 1, "bytes": kind.get("bytes", 0) + size}
        except InputError as error:
            kinds[file] = {
                "file": str(file.location),
                "error": str(error),
                "files": 1,
                "bytes": file.size,
            }
    if skipped := statistics.summarise(left_out)["skipped"]:
        logger.warning("Left out %s.", "; ".join(f"{why}: {n:,}" for why, n in skipped.items()))
    if all(formats := [kind.get("format") for kind in kinds.values()]):
        statistics.require_fields({"files": formats}, chosen.text_field)
    return list(kinds.values())


def _texts_in(
    file: SourceFile, reading: Reading, tally: Counter[str]
) -> Iterator[tuple[Location, int, Any]]:
    if not is_container(file, reading):
        yield file.location, file.size, file.text(reading)
        return
    with file.open() as stored:
        for member in members_of(file.location, stored, file.size, tally):
            yield (
                file.location / member.name,
                member.size,
                member_text(file.location, member, reading),
            )


def _note(
    text: OpenText,
    reading: Reading,
    options: TextOptions,
    lines: int,
    kinds: dict[Any, dict[str, Any]],
) -> dict[str, Any]:
    """Return the entry of the file's kind, which its first file fills in."""
    layout = detect_layout(text, reading)
    key = statistics.kind_of(text, layout), layout.text_field
    if key in kinds and (kinds[key]["lines"] or not lines):
        text.check_head()
        return kinds[key]
    shown = list(islice(_token_lines(text, layout, options), lines))
    kinds.setdefault(key, {}).update(
        format=layout.format,
        encoding=None if layout.reader.is_binary else text.encoding,
        compression=text.compression,
        text_field=".".join(filter(None, [layout.wrapper, layout.text_field])) or None,
        file=str(text.location),
        lines=shown,
        unsegmented=statistics.lacks_spaces(" ".join(map(" ".join, shown)).encode()),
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
