"""A build across a network: its bits, and whether it survives a worker that is cut off.

The client, the scheduler and four workers are each a host of `network.py`, with no disk in common.
The corpus and the model are on SeaweedFS, which each host reaches through a relay on its loopback.

As root, on Linux: python -m tests.benchmarks.namespaces [wiki-17m|FILE] [SECONDS] [STAGE...]

For each STAGE, by default `eigenpairs`, one more build has a worker cut off for SECONDS, by default
60, from a moment within that stage. Dask's own settings come from the environment.
"""

import logging
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from distributed import Client

import distembed
from distembed.store.location import Location
from tests import servers
from tests.benchmarks import network, workloads
from tests.interrupting import after_task

WORKERS = 4
CORPUS = "s3://test/corpus.txt"
# The worker is cut off when this share of the stage's tasks are done.
CUT_AT = 0.4


class Cluster:
    """The hosts, with Dask running on them."""

    def __init__(self, folder, s3_port):
        self.network = network.Network()
        network.start_relay(self.network.address, "127.0.0.1", s3_port)
        self.log = folder / "dask.log"
        hosts = [self.network.add_host(folder) for _ in range(2 + WORKERS)]
        for host in hosts:
            network.start_relay("127.0.0.1", self.network.address, s3_port, host.within)
        self.client, scheduler, *self.workers = hosts
        self.address = f"tcp://{scheduler.address}:8786"
        self._start(scheduler, "scheduler")
        self._processes = {}

    def start_workers(self):
        """Start each worker that is not running. Dask ends one that has lost its scheduler."""
        for host in self.workers:
            if host not in self._processes or self._processes[host].poll() is not None:
                flags = ["--nthreads", "1", "--memory-limit", "3GB", "--no-nanny"]
                self._processes[host] = self._start(host, "worker", self.address, *flags)

    def build(self, output, cut=None):
        """Return the seconds of a build. `cut` is a stage, its task, and seconds without a link."""
        self.start_workers()
        stage, task, seconds = cut or ("none", 0, 0)
        arguments = (self.address, output, stage, task)
        code = f"from {__spec__.name} import run_client; run_client{arguments}"
        command = [*self.client.within, sys.executable, "-c", code]
        reconnect = threading.Timer(seconds, self.workers[0].set_link, ["up"])
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
            if cut:
                assert client.stdout.readline() == "cut\n", "The stage had too few tasks."
                self.workers[0].set_link("down")
                reconnect.start()
            printed = client.stdout.read()
        assert client.returncode == 0, self.log.read_text()[-5000:]
        if cut:
            reconnect.join()
            # The worker now finishes whatever it was doing, which must not harm the model.
            with suppress(subprocess.TimeoutExpired):
                self._processes[self.workers[0]].wait(seconds / 2)
        return float(printed)

    def _start(self, host, *arguments):
        listening = ["--host", host.address, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        command = [*host.within, sys.executable, "-m", "dask", *arguments, *listening]
        with self.log.open("ab") as log:
            return subprocess.Popen(command, stdout=log, stderr=log)


def run_client(address, output, stage, task):
    """Print "cut" after a task of a stage, and at the end the seconds that the build took."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("distembed").setLevel(logging.INFO)
    after_task(setattr, stage, task, lambda: print("cut", flush=True))
    with Client(address) as client:
        client.wait_for_workers(WORKERS, timeout=120)
        started = time.perf_counter()
        distembed.build(CORPUS, output)
        print(time.perf_counter() - started)


def main(workload="wiki-17m", seconds=60, *stages):
    network.enter_private_namespaces()
    corpus = Path(workload) if os.path.isfile(workload) else workloads.corpus_file(workload)
    # The other hosts start in another folder.
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    with tempfile.TemporaryDirectory() as temporary, servers.SeaweedFS(Path(temporary)) as server:
        folder = Path(temporary)
        os.environ.update(server.environment)
        Location.of(CORPUS).write(corpus.read_bytes())
        local = distembed.build(corpus, folder / "local")
        cluster = Cluster(folder, urlsplit(server.options["endpoint_url"]).port)
        rows = []

        def build(name, cut=None):
            output = f"s3://test/{len(rows)}"
            carried_before = cluster.network.carried_bytes
            took = cluster.build(output, cut)
            carried = cluster.network.carried_bytes - carried_before
            model = distembed.load(output)
            is_identical = model.vectors.tobytes() == local.vectors.tobytes()
            is_whole = not distembed.verify(output)
            rows.append([name, f"{took:.1f} s", f"{carried / 1e6:,.0f}", is_identical, is_whole])
            return model

        undisturbed = build("Four workers").info()["stages"]
        for stage in stages or ["eigenpairs"]:
            task = math.ceil(CUT_AT * undisturbed[stage]["tasks"])
            build(f"One cut off for {seconds} s in {stage}", (stage, task, float(seconds)))
        workloads.print_markdown([workload, "Time", "Network, MB", "Identical", "Whole"], rows)
        assert all(is_identical and is_whole for *_, is_identical, is_whole in rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
