"""`inspect`: a look at how a corpus will be read, before a long run."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypedDict, Unpack

from distembed.config import BuildOptions, TextOptions, refuse_unknown
from distembed.config.keywords import TextKeywords
from distembed.corpus.events import event_rows, row_lines
from distembed.corpus.files.compression import ContainerError
from distembed.corpus.files.containers import archive_errors, members_of
from distembed.corpus.files.own_outputs import OwnOutputError
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.sources import Files
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Layout, ReadOptions
from distembed.corpus.given_texts import Corpus, find_sources, pick_text_options
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, Lines, stream_blocks
from distembed.corpus.reading.segmented_text import marked_by_start
from distembed.corpus.reading.whole_files import member_text
from distembed.corpus.tokenisation import tokeniser_of
from distembed.corpus.tokens.items import call_tokeniser
from distembed.corpus.tokens.segmenter import could_be_word
from distembed.errors import InputError
from distembed.store.location import Location

logger = logging.getLogger(__name__)

# The search for a file's first lines reads blocks of this size, and gives up after this many.
_BLOCK_BYTES = 1 << 14
_MOST_BLOCKS = 256
# Under --group-by, it groups the rows of so many.
_GROUPED_BLOCKS = 64
# A longer line is cut at the last space before this many characters.
_LONGEST_LINE = 2000


class FileKind(TypedDict, total=False):
    """Files that are read alike. A file that is refused has only the first three and `error`."""

    file: str
    files: int
    bytes: int
    format: str
    encoding: str | None
    compression: str | None
    text_field: str | None
    lines: list[list[str]]
    unsegmented: bool
    error: str


def inspect(
    corpus: Corpus,
    *,
    lines: int = 3,
    recipe: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[TextKeywords],
) -> list[FileKind]:
    """Detect each file's format, and tokenise the start of the first file of each kind.

    Parameters
    ----------
    corpus, storage_options
        As for `build`, but only files.
    lines
        How many lines with tokens to return, each cut after 2,000 characters.
    recipe, **options
        The options of `build` that say how text is read, such as `encoding` and `unit`. With
        `group_by`, the lines are the first groups, as far as the file's start has their rows.

    Returns
    -------
    list of dict
        For each kind of file: its `format`, `encoding`, `compression` and `text_field`; the number
        of `files` and their `bytes`; the first `file` and its first `lines` of tokens; and whether
        they look `unsegmented`. A file that would be refused is listed alone, with its `error`.

    Examples
    --------
    >>> [kind] = distembed.inspect("texts", lines=1)
    >>> kind["format"], kind["encoding"], kind["files"]
    ('text', 'utf-8', 1)
    >>> kind["lines"][0][:4]
    ['hundreds', 'of', 'people', 'have']
    """
    refuse_unknown(options, TextOptions.names())
    files = find_sources(corpus, storage_options)
    if not isinstance(files, Files) or lines < 0:
        raise InputError("Give files, folders, globs or URLs to inspect, and 0 or more lines.")
    text_options = pick_text_options(BuildOptions, {**options, "recipe": recipe}, files)

    survey = _Survey(text_options, lines, files.left_out)
    for file in files:
        survey.add_file(file)
    kinds = list(survey.kinds.values())

    skipped = statistics.summarise(survey.left_out)["skipped"]
    if skipped:
        reasons = [f"{reason}: {count:,}" for reason, count in skipped.items()]
        logger.warning("Left out %s.", "; ".join(reasons))
    if not any("error" in kind for kind in kinds):
        formats = [kind["format"] for kind in kinds]
        statistics.check_text_field_used({"files": formats}, text_options.text_field)
    return kinds


class _Survey:
    """The kinds of the files seen so far, and how many were left out for each reason."""

    def __init__(self, options: TextOptions, lines: int, left_out: Mapping[str, int]) -> None:
        self.kinds: dict[Hashable, FileKind] = {}
        self.left_out = Counter(left_out)
        self._options = options
        self._lines = lines
        self._reading = ReadOptions.of(options, _BLOCK_BYTES)

    def add_file(self, file: SourceFile) -> None:
        """Count a file under its kind, or each of its members if it is an archive."""
        with self._noting_errors(file.location, file.size):
            try:
                with file.text(self._reading) as text:
                    self._add_text(text, file.size)
            except ContainerError:
                self._add_members(file)

    def _add_members(self, file: SourceFile) -> None:
        with file.open() as stored:
            for member in members_of(file.location, stored, file.size, self.left_out):
                with (
                    self._noting_errors(file.location / member.name, member.size),
                    archive_errors(file.location),
                    member_text(file.location, member, self._reading) as text,
                ):
                    self._add_text(text, member.size)

    @contextmanager
    def _noting_errors(self, location: Location, size: int) -> Iterator[None]:
        """List a file that is refused within this block, and go on."""
        try:
            yield
        except OwnOutputError:
            self.left_out[statistics.OWN_OUTPUTS] += 1
        except InputError as error:
            refused = FileKind(file=str(location), error=str(error), files=1, bytes=size)
            self.kinds[location] = refused

    def _add_text(self, text: OpenText, size: int) -> None:
        kind = self._kind_of(text)
        kind["files"] = kind.get("files", 0) + 1
        kind["bytes"] = kind.get("bytes", 0) + size

    def _kind_of(self, text: OpenText) -> FileKind:
        """Return a file's kind. The first file of a kind that has any lines describes it."""
        layout = detect_layout(text, self._reading)
        key = (statistics.kind_of(text, layout), layout.text_field)
        if key in self.kinds and (self.kinds[key]["lines"] or not self._lines):
            text.check_head()
            return self.kinds[key]

        first_lines = list(islice(_token_lines(text, layout, self._options), self._lines))
        sample = " ".join(" ".join(line) for line in first_lines)
        keeps_clauses = self._options.tokeniser == "whitespace" and not self._reading.items
        field_path = [name for name in (layout.wrapper, layout.text_field) if name]
        description: FileKind = {
            "format": layout.format,
            "encoding": None if layout.reader.is_binary else text.encoding,
            "compression": text.compression,
            "text_field": ".".join(field_path) if field_path else None,
            "file": str(text.location),
            "lines": first_lines,
            "unsegmented": keeps_clauses and statistics.lacks_spaces(sample.encode()),
        }
        kind = self.kinds.setdefault(key, {})
        kind.update(description)
        return kind


def _token_lines(text: OpenText, layout: Layout, options: TextOptions) -> Iterator[list[str]]:
    """Yield the tokens of each line that has any, from the start of a file."""
    blocks = islice(stream_blocks(text, layout), _MOST_BLOCKS)
    if options.group_by:
        yield from filter(None, _first_groups(islice(blocks, _GROUPED_BLOCKS), options))
        return
    runs = marked_by_start(lines for block in blocks for lines in block.lines(Counter()))
    yield from filter(None, _tokenised(runs, options))


def _first_groups(blocks: Iterable[Block], options: TextOptions) -> Iterator[list[str]]:
    """Yield the tokens of each group, as far as these blocks have its rows."""
    tally: Counter[str] = Counter()
    rows_by_group: dict[str, list[tuple[bytes, list[str]]]] = {}
    for block in blocks:
        texts, groups, order = event_rows(block, tally)
        keys = groups.spellings.to_list()
        for row, tokens in enumerate(_tokenised(row_lines(texts, block.layout), options)):
            order_key = b"" if order is None else order[row]
            rows_by_group.setdefault(keys[groups.ids[row]], []).append((order_key, tokens))
    statistics.check_order_keys(tally)
    for rows in rows_by_group.values():
        rows.sort(key=lambda row: row[0])
        yield [token for _, tokens in rows for token in tokens][:_LONGEST_LINE]


def _tokenised(runs: Iterable[Lines], options: TextOptions) -> Iterator[list[str]]:
    """Yield the tokens of each line."""
    tokeniser = tokeniser_of(options)
    for lines in runs:
        for line in lines.text.decode().removesuffix("\n").split("\n"):
            if len(line) > _LONGEST_LINE:
                line = line[:_LONGEST_LINE].rsplit("\0" if lines.is_split else " ", 1)[0]
            if lines.is_split:
                yield [tokeniser.normalise(token) for token in line.split("\0") if token]
            elif callable(options.tokeniser):
                yield call_tokeniser(options.tokeniser, line)
            else:
                yield tokeniser(line, could_be_word if lines.is_segmented else None)
