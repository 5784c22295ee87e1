"""Seeded text for tests, and ways to see what distembed read from it."""

import io
import itertools
import json
import tarfile
import zipfile

import numpy as np

from distembed.config import BuildOptions, Resources, TextOptions
from distembed.corpus.given_texts import find_sources, pick_text_options
from distembed.corpus.tokenisation import corpus_stage
from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.stream import chunks_of
from distembed.runtime.runner import open_runner
from distembed.store.location import Location
from distembed.words.pipeline import reading_stages

STEMS = ["bar", "cel", "dom", "fiz", "gul", "hép"]


def topical_text(lines=1500, seed=0):
    """Lines that each mix one topic's words, which share a stem, with a few common words."""
    generator = np.random.default_rng(seed)
    endings = ["".join(letters) for letters in itertools.product("aeiou", "klmnrs", ["", "o"])]
    common = ["the", "of", "and", "in", "to"]
    chances = 1 / np.arange(1, len(endings) + 1)
    text = []
    for _ in range(lines):
        stem, length = generator.choice(STEMS), generator.integers(1, 40)
        topical = generator.choice(endings, length, p=chances / chances.sum())
        text.append(
            " ".join(
                generator.choice(common) if generator.random() < 0.3 else stem + ending
                for ending in topical
            )
        )
    return "\n".join(text) + "\n"


def lines_of(stage):
    """Return a text stage's lines that hold tokens."""
    tokens = Tokens.join([chunk.tokens() for chunk in chunks_of(stage)])
    return [line for line in tokens.to_lines() if line]


def read(corpus, folder, **options):
    """Return the corpus's lines of tokens, and the statistics of reading it."""
    with open_runner(Location.of(folder), Resources.pick(options), progress=False) as runner:
        [stage] = runner.run(
            [corpus_stage(find_sources(corpus, None), TextOptions.pick(options))]
        ).values()
    return lines_of(stage), stage.record["account"]


def read_for_build(corpus, folder, **options):
    """Do the same as `build` would, with its recipes and its grouping."""
    sources = find_sources(corpus, None)
    stages = reading_stages(sources, pick_text_options(BuildOptions, options, sources))
    with open_runner(Location.of(folder), Resources.pick(options), progress=False) as runner:
        finished = list(runner.run(stages).values())
    return lines_of(finished[-1]), finished[0].record["account"]


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files, compression=""):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, text in files.items():
            stored = text.encode() if isinstance(text, str) else text
            info = tarfile.TarInfo(name)
            info.size = len(stored)
            archive.addfile(info, io.BytesIO(stored))
    return content.getvalue()


def subject_documents(count, seed=0):
    """Return texts by their ids. Each has words of one of six subjects, and its own `nameN`."""
    random = np.random.default_rng(seed)
    documents = {}
    for number in range(count):
        words = [f"s{number % 6}w{word}" for word in random.integers(0, 25, random.integers(8, 30))]
        documents[f"d{number}"] = " ".join([*words, "the", f"name{number}"])
    return documents


def write_records(path, documents):
    lines = [json.dumps({"id": name, "text": text}) + "\n" for name, text in documents.items()]
    path.write_text("".join(lines), encoding="utf-8")
    return path
