"""One build on threads, on worker processes and into S3: its time, its traffic and its bits.

Run it on an idle machine: python -m tests.benchmarks.clusters [wiki-17m|wiki-67m] [FLAG...]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import distembed
from tests import servers
from tests.benchmarks import workloads

REPEATS = 3


def main(workload="wiki-67m", *flags):
    corpus, rows, times, vectors = workloads.corpus_file(workload), {}, {}, []

    def build(name, output, *more):
        shutil.rmtree(output, ignore_errors=True)
        command = "-m", "distembed", "build", corpus, "-o", output, *flags, *more
        times.setdefault(name, []).append(workloads.measure(*command)[0])
        vectors.append((model := distembed.load(output)).vectors)
        stages = model.info()["stages"].values()
        written, disk = (sum(own[key] for own in stages) for key in ("bytes_written", "disk"))
        rows[name] = f"{written / disk:.2f}", np.array_equal(vectors[0], vectors[-1])

    with tempfile.TemporaryDirectory() as temporary:
        folder, model = Path(temporary), Path(temporary, "model")
        workloads.warm_up()
        build("1 thread", model, "--workers", 1)
        with servers.Dask(folder) as dask:
            for count in (1, 2, 4):
                for _ in range(count - len(dask.workers)):
                    dask.add_worker()
                dask.wait_for_workers(count)
                workloads.measure(
                    "-m",
                    "distembed",
                    "demo",
                    "-o",
                    folder / f"{count}",
                    "--scheduler",
                    dask.address,
                )
                for _ in range(REPEATS if count == 2 else 1):
                    build(f"{count} worker processes", model, "--scheduler", dask.address)
                    if count == 2:
                        build("2 threads", model, "--workers", 2)
        with servers.SeaweedFS(folder) as server:
            os.environ.update(server.environment)
            for repeat in range(REPEATS):
                build("2 threads, into S3", f"s3://test/{repeat}", "--workers", 2)
    seconds = {name: np.median(own) for name, own in times.items()}
    workloads.print_markdown(
        [workload, "Time", "Against 2 threads", "Written / model", "Identical"],
        [
            [n, f"{s:.1f} s", f"{s / seconds['2 threads']:.2f}", *rows[n]]
            for n, s in seconds.items()
        ],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
