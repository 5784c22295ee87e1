"""Builds under a memory limit, on worker processes, and through S3; and awkward files.

python -m tests.benchmarks.out_of_core [limited] [tenfold] [stored] [cluster] [files], when idle.
"""

import gzip
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import distembed
from distembed.model.neighbours import unit
from distembed.store.location import Location
from tests import servers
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
    corpus, rows = workloads.corpus_file("wiki-67m"), []
    for name, flags in (
        ("free", []),
        ("1.5GB", ["--memory", "1.5GB"]),
        ("700MB", ["--memory", "700MB"]),
    ):
        rows.append(row(name, *build(corpus, folder / name, *flags)))
        vectors = [distembed.load(folder / each).vectors for each in ("free", name)]
        rows[-1].append(np.array_equal(*vectors))
    workloads.print_markdown(["--memory", "Time", "Peak memory", "Identical"], rows)


def tenfold(folder):
    print(*row("tenfold", *build(workloads.tenfold_corpus(), folder / "m", "--memory", "4GB")))
    print_stages(distembed.load(folder / "m"))


def stored(folder):
    flags = "--recipe", "cp-cosine", "--similarity", "stored", "--memory", "1.5GB"
    print(*row("stored", *build(workloads.corpus_file("wiki-67m"), folder / "m", *flags)))
    print_stages(distembed.load(folder / "m"))


def cluster(folder):
    corpus = workloads.corpus_file("wiki-67m")
    with servers.cluster(folder) as address:
        workloads.measure("-m", "distembed", "demo", "-o", folder / "demo", "--scheduler", address)
        times = [
            [
                build(corpus, folder / name, *flags)[0]
                for name, flags in (("near", []), ("far", ["--scheduler", address]))
            ]
            for _ in range(3)
        ]
        near, far = np.median(times, axis=0)
        print(f"threads {near:.1f} s, worker processes {far:.1f} s, ratio {far / near:.2f}", times)
        print_stages(distembed.load(folder / "far"))
        (folder / "s3").mkdir()
        with servers.SeaweedFS(folder / "s3") as server:
            s3 = server.options
            with Location.of("s3://test/text", s3).writer() as copy, corpus.open("rb") as text:
                shutil.copyfileobj(text, copy)
            started = time.perf_counter()
            model = distembed.build(
                "s3://test/text", "s3://test/m", scheduler=address, storage_options=s3
            )
            seconds = time.perf_counter() - started
            cosines = np.sum(unit(model.vectors) * unit(distembed.load(folder / "near").vectors), 1)
            print(f"S3 only {seconds:.1f} s, least cosine to the local run {cosines.min():.7f}")
            print_stages(model)


def files(folder):
    plain = workloads.corpus_file("wiki-17m")
    (folder / "line.txt").write_bytes(plain.read_bytes().replace(b"\n", b" "))
    (folder / "text.gz").write_bytes(gzip.compress(plain.read_bytes(), 6))
    forms = {"plain": plain, "one line": folder / "line.txt", "gzip": folder / "text.gz"}
    runs = [[build(path, folder / "m") for path in forms.values()] for _ in range(3)]
    rows = [row(name, *each) for name, each in zip(forms, np.median(runs, axis=0), strict=True)]
    workloads.print_markdown(["", "Time", "Peak memory"], rows)


def main():
    parts = {part.__name__: part for part in (limited, tenfold, stored, cluster, files)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            workloads.measure("-m", "distembed", "demo", "-o", Path(folder, "warm"))
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
