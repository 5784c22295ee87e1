import json
import subprocess
import sys
import time

import pytest
from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


def start_dask(*arguments, folder):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with (folder / "dask.log").open("ab") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """The address of a real `dask scheduler` with two `dask worker` processes."""
    folder = tmp_path_factory.mktemp("cluster")
    file = folder / "scheduler.json"
    processes = [start_dask("scheduler", "--port", 0, "--scheduler-file", file, folder=folder)]
    try:
        worker = ["worker", "--scheduler-file", file, "--nthreads", 1, "--no-nanny"]
        processes += [start_dask(*worker, folder=folder) for _ in range(2)]
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline, (folder / "dask.log").read_text()
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()
