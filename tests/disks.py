"""Real disks that are small, or that only one process has, in a mount namespace of its own."""

import shutil
import subprocess
from functools import cache

import pytest


@cache
def can_mount():
    mounting = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", "/tmp"]
    return bool(shutil.which("unshare")) and not subprocess.run(mounting, check=False).returncode


def with_own_disk(folder, size="64m", then="true"):
    """Return the start of a command line that runs the rest with an empty disk at `folder`."""
    if not can_mount():
        pytest.skip("This system lets no process mount a disk of its own")
    script = f'mount -t tmpfs -o size={size} none "$0" && (cd "$0" && {then}) && exec "$@"'
    return ["unshare", "-rm", "sh", "-c", script, str(folder)]


def fill(path, leave=0):
    with open(path, "wb", buffering=0) as file:
        file.write(bytes(max(0, shutil.disk_usage(path).free - leave)))
