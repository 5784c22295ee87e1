"""Real servers on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import s3fs
from distributed import Client

from distembed.store.location import Location

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    """A real `dask scheduler`, and `dask worker` processes of one thread."""

    def __init__(self, folder, *flags):
        self._folder, self._file, self._flags = folder, folder / "scheduler.json", flags
        self.scheduler, self.workers = self._start("scheduler", "--port", 0), []

    @property
    def address(self):
        wait_until(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        return json.loads(self._file.read_text())["address"]

    def add_worker(self, *flags):
        self.workers.append(self._start("worker", "--nthreads", 1, "--no-nanny", *flags))

    def wait_for_workers(self, count):
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (self.scheduler, *self.workers):
            process.kill()
            process.wait()

    def _start(self, *arguments):
        arguments = [*arguments, "--scheduler-file", self._file, *self._flags, *LOOPBACK]
        with (self._folder / "dask.log").open("ab") as log:
            command = [sys.executable, "-m", "dask", *map(str, arguments)]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)


@contextmanager
def cluster(folder):
    """Yield the address of a scheduler that has two workers."""
    with Dask(folder) as dask:
        dask.add_worker()
        dask.add_worker()
        dask.wait_for_workers(2)
        yield dask.address


class SeaweedFS:
    """A real S3 server with the bucket "test". `options` are for fsspec."""

    def __init__(self, folder):
        identity = {"credentials": [{"accessKey": "dummy", "secretKey": "not-a-secret"}]}
        identity |= {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        services = [
            f"{name}.port{kind}"
            for name in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        self._folder = folder
        self._ports = dict(zip(services, free_ports(len(services)), strict=True))
        endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.options = {"key": "dummy", "secret": "not-a-secret", "endpoint_url": endpoint}
        self.options["client_kwargs"] = {"region_name": "us-east-1"}
        self.environment = {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "not-a-secret",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        folder = self._folder
        command = [
            *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=80", f"-s3.config={folder}/s3.json"),
            *("-master.telemetry=false", "-s3.port.iceberg=0"),
            *(f"-{service}={port}" for service, port in self._ports.items()),
        ]
        with (folder / "weed.log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        wait_until(lambda: _listening(self._ports["s3.port"]) or self._process.poll() is not None)
        assert self._process.poll() is None, (folder / "weed.log").read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        try:
            self.start()
            s3fs.S3FileSystem(**self.options).mkdir("test")
            Location.of("s3://test/ready", self.options).write(
                b"The first write waits for volumes."
            )
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
