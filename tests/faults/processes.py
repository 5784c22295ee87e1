"""Commands and workers in processes that fork from a warm one, so that a trial takes a second."""

import asyncio
import logging
import multiprocessing
import os
import sys
import tempfile
import traceback
from pathlib import Path

import distributed

import distembed
from distembed.cli.main import run
from distembed.linalg import block_store
from distembed.runtime import worker_monitor
from distembed.store import lease, remote
from tests.corpora import topical_text

TRACEBACK = 99
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.warmth"])


def warm_up():
    """Load every module and kernel, and shorten the waits."""
    remote.PATIENCE_SECONDS, lease._SECONDS_TO_RELEASE = 8, 3
    worker_monitor.SILENT_SECONDS, block_store.CHECKPOINT_SECONDS = 3, 0
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "text")).write_text(topical_text(100), encoding="utf-8")
        model = distembed.build(text, Path(folder, "m"), dim=2, partition_size=500)
        distembed.update(model, texts=[topical_text(100, seed=1)], output=Path(folder, "updated"))
        distembed.embed(model, text, Path(folder, "out.parquet"))
        distembed.index(text, Path(folder, "index"), unit="line")
        distembed.rce(text, Path(folder, "rce"), dim=2)


def command(arguments, log, environment):
    return _started(_command, [*map(str, arguments)], log, environment)


def worker(address, environment):
    return _started(_worker, address, environment)


def _started(function, *arguments):
    (process := _FORKS.Process(target=function, args=arguments, daemon=True)).start()
    return process


def _command(arguments, log, environment):
    os.environ.update(environment)
    sys.stdout = sys.stderr = open(log, "w", buffering=1)  # noqa: SIM115
    try:
        status = run(arguments)
    except BaseException:
        traceback.print_exc()
        status = TRACEBACK
    os._exit(status)


def _worker(address, environment):
    async def serve():
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        async with distributed.Worker(address, nthreads=1, **loopback) as own:
            await own.finished()

    os.environ.update(environment)
    logging.disable()
    asyncio.run(serve())
