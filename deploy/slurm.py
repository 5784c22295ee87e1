"""Run a distembed command on workers that Slurm starts, and end their jobs afterwards.

python deploy/slurm.py --jobs 8 --interface ib0 -- build texts/ -o mine.zarr
"""

import argparse
import os
import runpy
import shutil
import sys
import tempfile

from dask_jobqueue import SLURMCluster
from distributed import Client

LOOPBACK = "127.0.0.1"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2, help="how many workers")
    parser.add_argument("--cores", type=int, default=4, help="threads of each")
    parser.add_argument("--memory", default="8GB", help="memory of each")
    parser.add_argument("--walltime", default="02:00:00")
    parser.add_argument("--partition")
    parser.add_argument("--account")
    parser.add_argument("--wait", type=int, default=3600, help="seconds to wait in the queue")
    parser.add_argument(
        "--interface", help="the network that the nodes share; by default loopback, for one node"
    )
    parser.add_argument("command", nargs="+", help="distembed's arguments, after --")
    given = parser.parse_args()
    if not shutil.which("sbatch"):
        parser.error("Slurm's sbatch is not on the PATH. Run this on a node that can submit jobs.")
    return given


def run(given: argparse.Namespace, keys: str) -> None:
    scheduler = {"dashboard_address": f"{LOOPBACK}:0"}
    worker = ["--dashboard-address", f"{LOOPBACK}:0"]
    if not given.interface:
        scheduler["host"] = LOOPBACK
        worker += ["--host", LOOPBACK]
    cluster = SLURMCluster(
        n_workers=given.jobs,
        processes=1,
        cores=given.cores,
        memory=given.memory,
        walltime=given.walltime,
        queue=given.partition,
        account=given.account,
        interface=given.interface,
        job_name="distembed",
        scheduler_options=scheduler,
        worker_extra_args=worker,
        security=True,  # Keys for this run alone keep the cluster's other users out.
        shared_temp_directory=keys,
    )
    with cluster, Client(cluster) as client:
        try:
            client.wait_for_workers(1, timeout=given.wait)
        except TimeoutError:
            sys.exit(f"No job started in {given.wait} s. See slurm-*.out, and check --interface.")
        sys.argv[1:] = given.command
        runpy.run_module("distembed", run_name="__main__")


if __name__ == "__main__":
    # The workers read their keys here, so the current folder must be shared.
    with tempfile.TemporaryDirectory(prefix=".distembed-keys-", dir=".") as folder:
        run(parse(), os.path.abspath(folder))
