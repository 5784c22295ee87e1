"""Real servers on loopback."""

import http.client
import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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

    def add_worker(self, *flags, within=()):
        """`within` is a command that runs the worker's."""
        self.workers.append(
            self._start("worker", "--nthreads", 1, "--no-nanny", *flags, within=within)
        )

    def wait_for_workers(self, count):
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (self.scheduler, *self.workers):
            process.kill()
            process.wait()

    def _start(self, *arguments, within=()):
        arguments = [*arguments, "--scheduler-file", self._file, *self._flags, *LOOPBACK]
        with (self._folder / "dask.log").open("ab") as log:
            command = [*within, sys.executable, "-m", "dask", *map(str, arguments)]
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
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        wait_until(lambda: _listening(self._ports["s3.port"]) or self.process.poll() is not None)
        assert self.process.poll() is None, (folder / "weed.log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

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


@contextmanager
def web_server(answer):
    """Yield the URL of a server that calls `answer(handler)` for each request."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

        def reply(self, status, body=b"", headers=()):
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # Clients hang up on purpose.
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Meddler:
    """Stands before an S3 server. `fault(request)` may give a status to answer with instead."""

    def __init__(self, endpoint):
        self._upstream, self.fault = endpoint.removeprefix("http://"), lambda _: None

    def serving(self):
        return web_server(lambda request: self._answer(request))

    def _answer(self, request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        if status := self.fault(request):
            code = HTTPStatus(status).phrase.replace(" ", "")
            kind = "DeleteResult" if status == 200 else "Error"
            return request.reply(status, f"<{kind}><Code>{code}</Code></{kind}>".encode())
        with closing(http.client.HTTPConnection(self._upstream)) as connection:
            headers = {k: v for k, v in request.headers.items() if k != "Expect"}
            connection.request(request.command, request.path, body, headers)
            answer = connection.getresponse()
            headers = [pair for pair in answer.getheaders() if pair[0] != "Transfer-Encoding"]
            return request.reply(answer.status, answer.read(), headers)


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
