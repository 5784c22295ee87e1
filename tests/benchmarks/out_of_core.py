"""Builds under a memory limit, and of awkward files.

python -m tests.benchmarks.out_of_core [limited] [stored] [files], when idle.
"""

import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import distembed
from tests.benchmarks import workloads


def build(corpus, model, *flags):
    shutil.rmtree(model, ignore_errors=True)
    return workloads.measure("-m", "distembed", "build", corpus, "-o", model, *flags)


def row(name, seconds, peak):
    return [name, f"{seconds:.1f} s", f"{peak / 1e9:.2f} GB"]


def print_stages(model):
    def megabytes(size):
        return f"{size / 1e6:,.0f}"

    keys = ("peak_memory", "disk", "bytes_read", "bytes_written")
    rows = [
        [
            name,
            f"{stage['seconds']:.1f} s",
            *(megabytes(stage[key]) for key in keys),
            f"{stage['objects_read'] + stage['objects_written']:,}",
            f"{stage['tasks']:,}",
        ]
        for name, stage in model.info()["stages"].items()
    ]
    print(model, [stage["summary"] for stage in model.info()["stages"].values()])
    header = ["Stage", "Time", "Peak MB", "Disk MB", "Read MB", "Written MB", "Objects", "Tasks"]
    workloads.print_markdown(header, rows)


def limited(folder):
    rows = []
    for workload, limits in (("wiki-17m", ["500MB"]), ("wiki-67m", ["1.5GB", "700MB"])):
        build(corpus := workloads.corpus_file(workload), folder / "free")
        for limit in limits:
            rows.append(
                row(f"{workload}, {limit}", *build(corpus, folder / "m", "--memory", limit))
            )
            rows[-1].append(
                np.array_equal(*(distembed.load(folder / n).vectors for n in ("free", "m")))
            )
    workloads.print_markdown(["--memory", "Time", "Peak memory", "Identical"], rows)


def stored(folder):
    flags = "--recipe", "cp-cosine", "--similarity", "stored", "--memory", "1.5GB"
    print(*row("stored", *build(workloads.corpus_file("wiki-67m"), folder / "m", *flags)))
    print_stages(distembed.load(folder / "m"))


def files(folder):
    plain = workloads.corpus_file("wiki-17m")
    (folder / "line.txt").write_bytes(plain.read_bytes().replace(b"\n", b" "))
    (folder / "text.gz").write_bytes(gzip.compress(plain.read_bytes(), 6))
    forms = {"plain": plain, "one line": folder / "line.txt", "gzip": folder / "text.gz"}
    runs = [[build(path, folder / "m") for path in forms.values()] for _ in range(3)]
    rows = [row(name, *each) for name, each in zip(forms, np.median(runs, axis=0), strict=True)]
    workloads.print_markdown(["", "Time", "Peak memory"], rows)


def main():
    parts = {part.__name__: part for part in (limited, stored, files)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            workloads.warm_up()
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
