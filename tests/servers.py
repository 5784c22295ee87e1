"""Real servers on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import s3fs
from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


def start_dask(*arguments, folder):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with (folder / "dask.log").open("ab") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)


@contextmanager
def cluster(folder):
    """Yield the address of a real `dask scheduler` with two `dask worker` processes."""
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


@contextmanager
def seaweedfs(folder):
    """Yield fsspec's options for a real S3 server that has the bucket "test"."""
    identity = {"credentials": [{"accessKey": "dummy", "secretKey": "not-a-secret"}]}
    config = {
        "identities": [identity | {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}]
    }
    (folder / "s3.json").write_text(json.dumps(config))
    services = [
        f"{name}.port{kind}"
        for name in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(services, free_ports(len(services)), strict=True))
    command = [
        *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=50", f"-s3.config={folder / 's3.json'}"),
        *("-master.telemetry=false", "-s3.port.iceberg=0"),
        *(f"-{service}={port}" for service, port in ports.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    options = {
        "key": "dummy",
        "secret": "not-a-secret",
        "endpoint_url": endpoint,
        "client_kwargs": {"region_name": "us-east-1"},
    }
    with (folder / "weed.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while not _listening(ports["s3.port"]):
            assert process.poll() is None, (folder / "weed.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.2)
        s3fs.S3FileSystem(**options).mkdir("test")
        yield options
    finally:
        process.kill()
        process.wait()


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
