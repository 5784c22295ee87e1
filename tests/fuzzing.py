"""Feeding our parsers mutated files. For a long run: python -m tests.fuzzing ROUNDS"""

import faulthandler
import gzip
import io
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.feather
import pyarrow.parquet

from distembed import InputError
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.config.extensions import READERS
from distembed.corpus.files.sources import find_files
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.lists.named_texts import read_named_texts
from distembed.corpus.lists.relations import read_entries
from distembed.corpus.reading.partitions import plan_partitions
from distembed.corpus.tokens.scanner import scan
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.model.imports.vector_files import VectorFile
from distembed.releases.configuration import Config
from distembed.store.location import Location
from tests.corpora import tarred, zipped
from tests.corpus.formats.test_records_and_markup import CRAWL, MARKED_UP

PROSE = "Dr. Müller said: “no”. It rained!\nहिन्दी 图书馆。\n\nThe end"


def table_bytes(write, **columns):
    file = io.BytesIO()
    write(pyarrow.table(columns), file)
    return file.getvalue()


# Valid files to mutate. A name's ending chooses its reader.
SEEDS = {
    "a.txt": PROSE,
    "a.doc": f'<doc id="1" title="T">\n{PROSE}\n</doc>\n' * 2,
    "a.jsonl": f"{json.dumps({'id': 1, 'text': PROSE})}\n" * 3,
    "a.json": json.dumps([{"id": 1, "text": PROSE}] * 2, indent=1),
    "a.csv": f'Title\nid,text\n1,"{PROSE}"\n2,plain\n',
    "a.tsv": 'id\ttext\n1\t"stray\n2\tb" c\n',
    "a.xml": "<?xml version='1.0'?><mediawiki><page><title>T</title><ns>0</ns><revision><text>"
    "{{a|{{b}}}} [[c|d]] &lt;ref&gt;e&lt;/ref&gt; &amp;#65;\n{| f\n|}"
    "</text></revision></page></mediawiki>",
    "a.gz": gzip.compress(PROSE.encode(), mtime=0),
    "a.zip": zipped(a=PROSE),
    "a.parquet": table_bytes(pyarrow.parquet.write_table, id=[1, 2], text=[PROSE, None]),
    "a.tar": tarred({"a": PROSE, "b" * 120: PROSE}),
    "a.tgz": tarred({"a": PROSE, "b.json": json.dumps([PROSE])}, "gz"),
    "b.zip": zipped(a=PROSE, b=PROSE),
    "a.arrow": table_bytes(pyarrow.feather.write_feather, text=[PROSE]),
    "b.json": json.dumps({"data": [{"id": 1, "m": [{"text": PROSE}]}] * 2}, indent=1),
    "b.jsonl": '["a", "b"]\n[1, 2]\n',
    **{
        name: MARKED_UP[name]
        for name in ("page.html", "c.conllu", "film.srt", "film.vtt", "cran.all")
    },
    "a.warc": b"".join(CRAWL),
    "c.vec": '"","V1","V2"\n"cat",1,2\n"dog",3,4\n',
    "c.pairs": ",type,word1,word2,word3,target\n0,0,a,b,c,d\n1,,,,,\n",
    "d.pairs": 'text,label\n"a, b",x\nc,y\n',
    "a.list": 'word,synonym\na,"b c",0.5\nd, e => f\n',
    "a.queries": '{"_id": 1, "text": "a"}\n',
    "b.queries": "<top><num>1<title>a</top>\nid\ttext\n1\ta\n",
    "a.pairs": '# Note\nWord 1;Word 2;Score\ncat;dog;7,5\n"a b";c;1\nd;e;2\n',
    "b.pairs": ": section\na b c d\ne f g h\n",
    "a.vec": "2 3\ncat 1 2 3\ndog 1e-2 .5 -1\n",
    "b.vec": b"1 2\ncat " + np.ones(2, "<f4").tobytes(),
    "a.toml": 'corpus = ["a"]\noutput = "b"\n[build]\n'
    'dim = 3\nmemory = "1GB"\ntarget_band = [0, 1]\n'
    'encoding = "cp1252"\n[release]\nkeep = 2\n'
    '[[release.gate]]\nfile = "c"\nmax_drop = 0.1\n',
}
# Bytes that mean something to one of the parsers.
SPECIAL_BYTES = [
    *(bytes([byte]) for byte in b"\"'\n\r\t,;[]{}<>\\\0\xff\xc3 #:=|.9"),
    b"\\ud800",
    b"\xef\xbb\xbf",
    b"null",
    b"1e999",
    b"inf",
    b"<page>",
    b"</page>",
    b"{{",
    b"[[",
    b"&#",
]


def mutated(content, generator):
    """Replace a few spans by nothing, by a copy of another span, or by random or special bytes."""
    content = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(generator.randint(1, 4)):
        start = generator.randint(0, len(content))
        stop = start + generator.choice([0, 0, 1, 1, 3, 20, 999])
        copy_start = generator.randint(0, len(content))
        copy = content[copy_start : copy_start + generator.randint(0, 30)]
        choices = [b"", copy, generator.randbytes(1), *generator.sample(SPECIAL_BYTES, 3)]
        replacement = generator.choice(choices)
        repeats = generator.choice([1] * 12 + [2, 3000])
        content[start:stop] = replacement * repeats
    return content


def random_reading(generator):
    """Choose options for reading, of which most are the defaults."""
    choose = generator.choice
    unit = choose([None, None, "paragraph", "sentence"])
    whole_rows = choose([False, True])
    return ReadOptions(
        size=choose([40, 10**6]),
        encoding=choose([None] * 6 + ["cp1252", "utf-16", "shift_jis"]),
        format=choose([None] * 60 + list(READERS)),
        text_field=choose([None] * 6 + ["text", "2"]),
        id_field=choose([None, None, "id"]) if whole_rows else None,
        unit=unit,
        splits=unit == "sentence",
        whole_rows=whole_rows,
        skip_bad=choose([False, True]),
    )


def run_serially(function, jobs):
    return [function(job) for job in jobs]


def read_corpus(path, generator):
    """Take a file all the way to its tokens, as `build` or `embed` would."""
    reading = random_reading(generator)
    scratch = Location.of(path.parent / "scratch")
    scratch.remove()
    for partition in plan_partitions(find_files([path]), reading, scratch, run_serially):
        for block in partition.blocks(Counter()):
            read = block.rows if reading.whole_rows else block.lines
            for lines in read(Counter()):
                scan(lines.text, Tokeniser(), lines.is_split).to_lines()


# A file with any other ending is read as a corpus.
READ_BY_SUFFIX = {
    ".pairs": lambda path, _: read_benchmark(Location.of(path)),
    ".vec": lambda path, _: list(VectorFile(Location.of(path), None, None, False).entries()),
    ".list": lambda path, _: read_entries(path, None, None),
    ".queries": lambda path, _: read_named_texts(Location.of(path)),
    ".toml": lambda path, _: Config.read(Location.of(path), {}),
}


def fuzz(folder, rounds, watched=False):
    """Return how many files were read and refused, and the rounds that ended in any other way.

    A round's number is its seed. If `watched`, a round that hangs ends the process.
    """
    outcomes = Counter()
    crashes = {}
    for number in rounds:
        generator = random.Random(number)
        path = folder / generator.choice(list(SEEDS))
        path.write_bytes(mutated(SEEDS[path.name], generator))
        if watched:
            faulthandler.dump_traceback_later(20, exit=True)
        read = READ_BY_SUFFIX.get(path.suffix, read_corpus)
        try:
            read(path, generator)
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        except Exception as error:
            crashes.setdefault(f"{path.name}: {error!r:.70}", number)
    return outcomes, crashes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        outcomes, crashes = fuzz(Path(temporary), range(int(sys.argv[1])), watched=True)
    print(outcomes)
    print(crashes)
