"""What a scheduled rebuild costs after 5% more text, and how far its vectors move.

Run it on an idle machine: python -m tests.benchmarks.rebuilds [costs] [twenty_in_a_row]
"""

import bz2
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.model.neighbours import unit
from distembed.store.location import Location
from tests.benchmarks import workloads
from tests.benchmarks.scaling import shared_neighbours

FIRST_SHARDS = 381  # The other 19 are 5% more.


def add(shards, folder, plain):
    for shard in shards:
        name = folder / f"{shard.parent.name}-{shard.stem}"
        if plain:
            lines = bz2.decompress(shard.read_bytes()).splitlines(keepends=True)
            name.write_bytes(b"".join(x for x in lines if not x.startswith((b"<doc", b"</doc"))))
        else:
            name.with_suffix(".bz2").symlink_to(shard)


def median_cosine(first, second):
    return float(np.median(np.sum(unit(first) * unit(second), axis=1)))


def drift(old, new):
    """Compare frequent words, STS-B's sentences, and RW's words that neither model has seen."""
    frequent = [word for word in new.words[:5000] if word in old]
    sentences = read_benchmark(
        Location.of(workloads.data_folder() / "eval" / "stsbenchmark/sts-test.csv")
    )
    sentences = [first for first, _ in sentences.items]
    rare = read_benchmark(Location.of(workloads.pair_file("RW"))).items
    unseen = sorted({word for word, _ in rare if word not in old and word not in new})
    return [
        median_cosine(*(model.embed(texts, pooling) for model in (old, new)))
        for texts, pooling in ((frequent, "mean"), (sentences, "sif"), (unseen, "mean"))
    ]


def time_runs(folder, config):
    """Time a rebuild of the first release, one with nothing to do, and a fresh build."""
    for name in ("collection", "fresh"):
        shutil.rmtree(folder / name, ignore_errors=True)
    shutil.copytree(folder / "first", folder / "collection")
    os.sync()
    commands = [("rebuild", config)] * 2 + [("build", folder / "text", "-o", folder / "fresh")]
    return [workloads.measure("-m", "distembed", *command)[0] for command in commands]


def all_shards():
    return sorted(workloads.data_folder().resolve().glob("wikipedia-2015/*/*.bz2"))


def measure(name, plain, table=""):
    shards = all_shards()
    with tempfile.TemporaryDirectory() as temporary:
        folder, config = Path(temporary), Path(temporary, "nightly.toml")
        config.write_text(f'corpus = "text"\noutput = "collection"\n{table}')
        (folder / "text").mkdir()
        add(shards[:FIRST_SHARDS], folder / "text", plain)
        workloads.measure("-m", "distembed", "rebuild", config)
        (folder / "collection").rename(folder / "first")
        add(shards[FIRST_SHARDS:], folder / "text", plain)
        rebuild, idle, fresh = np.median(
            [time_runs(folder, config) for _ in range(3 if plain else 1)], axis=0
        )
        names = "collection/releases/1", "collection", "fresh"
        old, new, whole = (distembed.load(folder / name) for name in names)
        assert (new.words, new.counts.tolist()) == (whole.words, whole.counts.tolist())
        steps = " / ".join(str(len(model.info()["solver"]["history"])) for model in (whole, new))
        return [
            name,
            *(f"{seconds:.1f} s" for seconds in (fresh, rebuild)),
            f"{rebuild / fresh:.0%}",
            f"{idle:.1f} s",
            steps,
            f"{shared_neighbours(new.vectors, whole.vectors):.1%}",
            *drift(old, new),
        ]


def twenty_in_a_row():
    """Grow the text by 5% twenty times, and score the last releases beside a fresh build."""
    shards, tables = all_shards(), {"Twenty rebuilds": ""}
    edges = [0, *(round(len(shards) / 1.05**left) for left in range(20, -1, -1))]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "text").mkdir()
        for start, stop in itertools.pairwise(edges):
            add(shards[start:stop], folder / "text", plain=True)
            for name, table in tables.items():
                (folder / "c.toml").write_text(f'corpus = "text"\noutput = "{name}"\n{table}')
                workloads.measure("-m", "distembed", "rebuild", folder / "c.toml")
        fresh = distembed.build(folder / "text", folder / "Fresh", progress=False)
        rows = []
        for name in ("Fresh", *tables):
            model = distembed.load(folder / name)
            scores = workloads.word_scores(model.words, model.vectors)
            rows.append([name, *scores.values(), shared_neighbours(model.vectors, fresh.vectors)])
    workloads.print_markdown(["", *scores, "Top 10 shared"], rows)


def costs():
    workloads.warm_up()
    header = ["", "Fresh", "Rebuild", "Share", "No change", "Solver steps", "Top 10 shared"]
    header += ["Frequent words", "Sentences", "Unseen words"]
    cases = ("bzip2 shards", False), ("Plain text", True)
    workloads.print_markdown(header, [measure(*case) for case in cases])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (costs, twenty_in_a_row)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
