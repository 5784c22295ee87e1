import json
import os
import subprocess
import sys

import pytest

import distembed
from distembed.kernels import usual

# This reports the listed kernels that the demo's build did not use, and the others that it did.
COMPARE = """
import gc, json, sys
import distembed
from distembed.cli.demo import WIKIPEDIA, gensim_data
from distembed.kernels import usual

distembed.build(gensim_data(WIKIPEDIA), sys.argv[1])
kernels = [kernel for kernel in gc.get_objects() if type(kernel) is type(usual.KERNELS[0][0])]
used = {(kernel, types) for kernel in kernels for types in kernel.signatures}
unused = [kernel.__name__ for kernel, types in usual.KERNELS if (kernel, types) not in used]
unlisted = [kernel.__name__ for kernel, _ in used - set(usual.KERNELS)]
print(json.dumps([unused, [name for name in unlisted if name in sys.argv[2:]]]))
"""


@pytest.mark.slow
def test_the_usual_kernels_are_those_that_a_default_build_uses(tmp_path):
    names = [kernel.__name__ for kernel, _ in usual.KERNELS]
    command = [sys.executable, "-c", COMPARE, tmp_path / "model", *names]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == [[], []]


@pytest.mark.slow
def test_a_first_run_says_why_it_waits_and_gives_the_vectors_of_a_later_one(corpus, tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    messages = []
    for name in ("first", "second"):
        command = [sys.executable, "-m", "distembed", "build", corpus, "-o", tmp_path / name]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        messages.append(done.stderr)
    assert messages[0].count("first run: compiling") == 1
    assert "compiling" not in messages[1]
    first, second = (distembed.load(tmp_path / name).vectors for name in ("first", "second"))
    assert first.tobytes() == second.tobytes()
