"""One job, one fault at a random moment, and what must hold afterwards."""

import os
import random
import shutil
import signal
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from distributed import Client

import distembed
from distembed.sentences.embedded_files import chunk_readers
from distembed.store.location import Location
from distembed.store.manifest import RELEASES, valid_manifest
from tests import disks, servers
from tests.corpora import topical_text
from tests.faults import processes

JOBS = "build", "rebuild", "embed", "update", "refit_after", "index", "rce"
# The jobs that write a collection, and those that add the text to a model of another.
REBUILDS = "rebuild", "refit_after"
UPDATES = "update", "refit_after"
SETTINGS = {
    ("threads", "disk"): 76,
    ("cluster", "disk"): 12,
    ("threads", "s3"): 8,
    ("cluster", "s3"): 4,
}
TEXTS = {name: topical_text(lines) for name, lines in (("old", 90), ("new", 120), ("changed", 150))}
HANG_SECONDS = 180


@dataclass(frozen=True)
class Trial:
    seed: int
    job: str
    engine: str
    store: str
    fault: str

    @classmethod
    def drawn(cls, seed):
        chance = random.Random(seed)
        [(engine, store)] = chance.choices(list(SETTINGS), SETTINGS.values())
        faults = ["kill_client", "damage_object", "delete_object", "change_corpus"]
        faults += ["kill_worker", "freeze_worker"] * 2 * (engine == "cluster")
        faults += ["fail_requests"] * 2 if store == "s3" else ["fill_disk"]
        return cls(seed, chance.choice(JOBS), engine, store, chance.choice(faults))


@contextmanager
def open_ground(folder, small_disk):
    """Start a scheduler and an S3 server. Outputs go to `small_disk`, which trials may fill."""
    with ExitStack() as stack:
        os.environ["DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL"] = "5s"
        dask, s3 = (stack.enter_context(kind(folder)) for kind in (servers.Dask, servers.SeaweedFS))
        meddler = servers.Meddler(s3.options["endpoint_url"])
        environment = s3.environment | {"AWS_ENDPOINT_URL": stack.enter_context(meddler.serving())}
        client = stack.enter_context(Client(dask.address, set_as_default=False))
        yield Ground(folder, small_disk, client, s3.options, meddler, environment)


class Ground:
    def __init__(self, folder, disk, client, s3, meddler, environment):
        self.folder, self.disk, self.client, self.s3 = folder, disk, client, s3
        self.meddler, self.environment = meddler, environment
        self.workers, self.text, self._seconds = [], folder / "text.txt", {}
        self.fitted_text = folder / "fitted.txt"
        self.fitted_text.write_text(topical_text(100, seed=1), encoding="utf-8")
        self._write("new")
        self.model = distembed.build(self.text, folder / "model", dim=4).internal.root.url

    def run(self, trial):
        """Return "right" or "clear error", for the run that met the fault; or raise."""
        self.chance, self.right = random.Random(-trial.seed), {"new"}
        answers, seconds = self._answers(trial.job), self._usual_seconds(trial)
        with self._prepared(trial) as output:
            with ExitStack() as self.until_it_ends:
                self.process = self._start(trial, output)
                self.process.join(self.chance.uniform(0, seconds))
                getattr(self, trial.fault)(output)
                status = self._status()
            killed = trial.fault == "kill_client" and status == -signal.SIGKILL
            assert not status or killed or "Error: " in self._log(), f"{status}: {self._log()}"
            try:
                found = answers.get(self._read(trial.job, output))
                assert found in self.right | ({"old"} if status else set()), f"It holds {found}"
            except distembed.DistembedError:
                if not trial.fault.endswith("_object"):  # The fault may hit what is read itself.
                    raise
                status = 1
            first_log = self._log()
            self._run_again(trial, output)
            found = answers.get(self._read(trial.job, output))
            expected = self.right - {"new"} or {"new"}
            assert found in expected, f"It holds {found} after {first_log}\nand {self._log()}"
            if trial.job != "embed":
                self._require_whole(trial, output)
        return "resumed" if killed else "clear error" if status else "right"

    def kill_client(self, _):
        self.process.kill()

    def kill_worker(self, _):
        self.chance.choice(self.workers).kill()

    def freeze_worker(self, _):
        os.kill((frozen := self.chance.choice(self.workers)).pid, signal.SIGSTOP)
        self.until_it_ends.callback(frozen.kill)
        if self.chance.random() < 0.7:
            self.process.join(self.chance.uniform(0.5, 4))
            os.kill(frozen.pid, signal.SIGCONT)

    def fill_disk(self, _):
        self.until_it_ends.callback(os.remove, self.disk / "filler")
        with suppress(OSError):
            disks.fill(self.disk / "filler", self.chance.choice([0, 20_000, 100_000]))

    def damage_object(self, output):
        with suppress(FileNotFoundError):
            content = bytearray((place := self._some_object(output)).read())
            content[at := self.chance.randrange(len(content))] ^= 1 << self.chance.randrange(8)
            place.write(bytes(content[: at if self.chance.random() < 0.3 else None]))

    def delete_object(self, output):
        self._some_object(output).remove()

    def change_corpus(self, _):
        self.right |= {"changed"}
        if self.chance.random() < 0.5:
            self._write("changed")
        else:
            with self.text.open("ab", buffering=0) as file:
                file.write(TEXTS["changed"].removeprefix(TEXTS["new"]).encode())

    def fail_requests(self, _):
        status, share = self.chance.choice([500, 503, 507, 403]), self.chance.choice([0.05, 1])
        until, draws = time.monotonic() + self.chance.choice([0.3, 99]), random.Random(status)
        self.meddler.fault = lambda _: (
            time.monotonic() < until and draws.random() < share and status
        )
        self.until_it_ends.callback(setattr, self.meddler, "fault", lambda _: None)

    def _run_again(self, trial, output):
        """Repeat the command. An output that a fault made unrecognisable is deleted, as advised."""
        self.process = self._start(trial, output)
        refused = self._status() == 2 and "or delete that first" in self._log()
        if refused and trial.fault.endswith("_object"):
            output.remove()
            self.process = self._start(trial, output)
        if trial.job == "update" and trial.fault.endswith("_object") and self._is_damaged(output):
            self._make_start(trial, output)  # The advice is to run the build again.
            self._write("new")
            self.process = self._start(trial, output)
        assert self._status() == 0, f"The second run failed: {self._log()}"

    def _is_damaged(self, output):
        try:
            return bool(distembed.verify(output.url, storage_options=self.s3))
        except distembed.DistembedError:
            return True

    def _some_object(self, output):
        names = [name for name in output.parent.files() if "lock/" not in name]
        return output.parent / self.chance.choice([n for n in names if not n.endswith(".partial")])

    def _require_whole(self, trial, output):
        """Damage to an earlier release is repaired by the first run with nothing to publish."""
        if trial.job in REBUILDS and distembed.verify(output.url, storage_options=self.s3):
            self.process = self._start(trial, output)
            assert self._status() == 0, self._log()
        damaged = distembed.verify(output.url, storage_options=self.s3)
        excused = self._beyond_repair(output) if trial.job in REBUILDS else ()
        assert [name for name in damaged if not name.startswith(excused)] == []

    def _beyond_repair(self, collection):
        """Return the starts of the paths that only text which has left the corpus could repair."""
        without_text, with_text = set(), set()
        for number in (collection / RELEASES).children():
            stages = (valid_manifest(collection / RELEASES / number) or {}).get("stages", {})
            folders = with_text if "corpus" in stages else without_text
            folders.update(stages.values())
        assert with_text, "The current release keeps its text"
        return ("tokens/", "corpus-", *(without_text - with_text))

    @cache  # noqa: B019
    def _answers(self, job):
        """Return what the outputs of runs without faults are, and keep the oldest as a start."""
        found, trial = {}, Trial(0, job, "threads", "disk", "")
        start = Location.of(self.folder / f"{job}-0/out.zarr")
        self._make_start(trial, start)
        found[self._read(job, start)] = "old"
        for number, texts in enumerate([["new", "changed"], ["changed"]], 1):
            output = Location.of(self.folder / f"{job}-{number}/out.zarr")
            shutil.copytree(start.parent.url, output.parent.url)
            for name in texts:
                self._write(name)
                self._run_to_end(trial, output)
                found[self._read(job, output)] = name
        if job == "refit_after":  # Where the old release is damaged, a full one takes its place.
            found |= self._full_answers(start)
        return found

    def _full_answers(self, start):
        found = {}
        for name in ("new", "changed"):
            output = Location.of(self.folder / f"full-{name}/out.zarr")
            shutil.copytree(start.parent.url, output.parent.url)
            self._write(name)
            self._run_to_end(Trial(0, "refit_after", "threads", "disk", ""), output, refit_after=0)
            found[self._read("refit_after", output)] = name
        return found

    def _make_start(self, trial, output):
        """Write the output that a trial finds when it starts."""
        self._write("old")
        if trial.job == "update":
            self._run_to_end(replace(trial, job="build"), output, texts=[self.fitted_text])
        self._run_to_end(
            trial, output, texts=[self.fitted_text] if trial.job == "refit_after" else None
        )

    def _run_to_end(self, trial, output, **settings):
        self.process = self._start(trial, output, **settings)
        assert self._status() == 0, self._log()

    def _usual_seconds(self, trial):
        if (kind := (trial.job, trial.engine, trial.store)) not in self._seconds:
            for _ in range(2):  # The first run on new workers or a new bucket is slow.
                with self._prepared(trial) as output:
                    self.process, started = self._start(trial, output), time.monotonic()
                    assert self._status() == 0, self._log()
                    self._seconds[kind] = time.monotonic() - started
        return self._seconds[kind]

    @contextmanager
    def _prepared(self, trial):
        base = self.disk if trial.store == "disk" else "s3://test"
        folder = Location.of(f"{base}/{trial.seed}-{time.monotonic_ns()}", self.s3)
        start = Location.of(self.folder / f"{trial.job}-0")
        for name in start.files():
            (folder / name).write((start / name).read())
        self._write("new")
        try:
            yield folder / "out.zarr"
        finally:
            if folder.is_local:
                shutil.rmtree(folder.url, ignore_errors=True)

    def _start(self, trial, output, texts=None, refit_after=9):
        flags = ["--unit", "line"] if trial.job == "index" else ["--partition-size", 4000]
        if trial.engine == "cluster":
            self._have_two_workers()
            flags += ["--scheduler", self.client.scheduler.address]
        texts = texts or [self.fitted_text] * (trial.job in UPDATES) + [self.text]
        config = f'corpus = {[str(text) for text in texts]}\noutput = "{output}"\nbuild.dim = 4\n'
        if trial.job == "refit_after":
            config += f"release.refit_after = {refit_after}"
        (self.folder / "c.toml").write_text(config)
        arguments = {
            "build": ["build", *texts, "-o", output, "--dim", 4],
            "rebuild": ["rebuild", self.folder / "c.toml"],
            "refit_after": ["rebuild", self.folder / "c.toml"],
            "embed": ["embed", self.model, *texts, "-o", output],
            "update": ["update", output, *texts],
            "index": ["index", *texts, "-o", output],
            "rce": ["rce", *texts, "-o", output, "--dim", 4],
        }[trial.job]
        return processes.command([*arguments, *flags], self.folder / "log", self.environment)

    def _have_two_workers(self):
        def ready():
            self.workers = [worker for worker in self.workers if worker.is_alive()]
            for _ in range(2 - len(self.workers)):
                self.workers.append(
                    processes.worker(self.client.scheduler.address, self.environment)
                )
            pids = self.client.run(os.getpid, on_error="ignore").values()
            return set(pids) == {worker.pid for worker in self.workers}

        servers.wait_until(ready)

    def _status(self):
        self.process.join(HANG_SECONDS)
        if (status := self.process.exitcode) is None:
            self.process.kill()
        assert status not in (None, processes.TRACEBACK), f"It hung or crashed: {self._log()}"
        return status

    def _log(self):
        return (self.folder / "log").read_text() if (self.folder / "log").exists() else ""

    def _write(self, name):
        Location.of(self.text).write(TEXTS[name].encode())

    def _read(self, job, output):
        if job == "embed":
            return np.concatenate([read() for read in chunk_readers(output)]).tobytes()
        model = distembed.load(output.url, storage_options=self.s3)
        answer = model.vectors.tobytes() + model.embed("the barak of celaks").tobytes()
        if job == "index":
            answer += repr(model.search("the barak of celaks", topn=20)).encode()
        return answer
