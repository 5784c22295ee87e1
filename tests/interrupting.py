"""Stopping a real command at a chosen point, in this process or in one of its own."""

import os
import pkgutil
import resource
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from distembed.cli import main
from distembed.linalg import block_store
from distembed.runtime.progress import StageProgress


def after_task(setattr, stage, task, action):
    """Call `action` as a stage's nth task ends."""
    tick, done = StageProgress.tick, Counter()

    def counting(progress):
        tick(progress)
        done[progress.name] += 1
        if (progress.name, done[progress.name]) == (stage, task):
            action()

    setattr(StageProgress, "tick", counting)


def stopped(point, how, *arguments, environment=None):
    """Run a command whose solver saves after every step, and return how it ended.

    `point` is "stage task", or a function as "module:name" with "before" or "after". `how` is a
    signal, or "full" to make the disk refuse all but tiny files from then on.
    """
    command = [sys.executable, "-m", "tests.interrupting", point, how, *arguments]
    return subprocess.run(
        [str(getattr(part, "value", part)) for part in command],
        cwd=Path(__file__).parents[1],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        check=False,
    )


def _around(name, when, action):
    module, _, path = name.partition(":")
    *owners, attribute = path.split(".")
    owner = pkgutil.resolve_name(f"{module}:{'.'.join(owners)}")
    function = getattr(owner, attribute)

    def wrapped(*arguments):
        if when == "after":
            function(*arguments)
        action()

    setattr(owner, attribute, wrapped)


def _stop(how):
    if how == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
    else:
        os.kill(os.getpid(), int(how))


if __name__ == "__main__":
    (where, when), how = sys.argv.pop(1).split(), sys.argv.pop(1)
    block_store.CHECKPOINT_SECONDS = 0
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    if when.isdecimal():
        after_task(setattr, where, int(when), lambda: _stop(how))
    else:
        _around(where, when, lambda: _stop(how))
    main.main()
