"""A cached kernel runs only if it is the one asked for. Each run here is a new process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import distembed.kernels

OUTER = """
from kernels.inner import inner
from kernels.jit import kernel

@kernel
def outer():
    return inner()

def times(factor):
    @kernel
    def multiply(value):
        return value * factor
    return multiply

@kernel
def item(values, index):
    return values[index]
"""
# Prints the answer, and whether it came from the cache.
ASK = "print(outer(), len(outer.stats.cache_hits))"
# The disk has room for a small file such as an index, but not for machine code.
FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
"""
# Another process compiles and saves `times(3)` just before this one's first file is in place.
OVERTAKEN = """
import subprocess, sys
rival = [[sys.executable, "-B", "-c", "from kernels.outer import *; times(3)(1)"]]
def overtake(event, arguments):
    if event == "os.rename" and "multiply" in str(arguments[1]) and rival:
        subprocess.check_call(rival.pop())
sys.addaudithook(overtake)
"""


class Package:
    """Small kernels beside a copy of the real decorator."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "kernels"
        self.folder.mkdir()
        shutil.copy(Path(distembed.kernels.__file__).with_name("jit.py"), self.folder)
        (self.folder / "outer.py").write_text(OUTER)
        self.set_answer(1)

    def set_answer(self, value):
        source = f"from kernels.jit import kernel\n@kernel\ndef inner():\n    return {value}\n"
        (self.folder / "inner.py").write_text(source)

    def run(self, code, before="", **variables):
        script = f"{before}\nfrom kernels.outer import *\n{code}"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(self.root / "cache")} | variables
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=self.root, env=environment, text=True).strip()

    def cached_files(self, name):
        files = sorted((self.root / "cache").rglob(f"*.{name}*"))
        assert files
        return files


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


@pytest.mark.slow
def test_the_cache_is_used_until_any_source_changes(package):
    assert package.run(ASK) == "1 0"
    assert package.run(ASK) == "1 1"
    files = package.cached_files("outer-")
    package.set_answer(2)
    assert package.run(ASK) == "2 0"
    assert package.cached_files("outer-") == files


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_failed_write_does_not_bring_the_old_kernel_back(package):
    package.run(ASK)
    package.set_answer(2)
    (package.folder / "outer.py").write_text(OUTER + "\n")
    assert package.run(ASK, before=FULL_DISK) == "2 0"
    assert package.run(ASK) == "2 0"


@pytest.mark.slow
def test_two_processes_that_compile_at_once_keep_their_kernels_apart(package):
    assert package.run("print(times(2)(1))", before=OVERTAKEN) == "2"
    code = "both = [times(2), times(3)]; print([(f(1), len(f.stats.cache_hits)) for f in both])"
    assert package.run(code) == "[(2, 1), (3, 1)]"


@pytest.mark.slow
def test_closures_that_other_processes_cached_are_not_linked_to_each_other(package):
    package.run("times(2)(1)")
    package.run("times(3)(1)")
    code = "import numba; double = times(2); triple = times(3); double(1); triple(1)\n"
    code += "print(numba.njit(lambda value: (double(value), triple(value)))(1))"
    assert package.run(code) == "(2, 3)"


@pytest.mark.slow
def test_a_file_with_another_kernels_code_is_not_run(package):
    package.run("times(2)(1); times(3)(1)")
    first, second = package.cached_files("multiply")[-2:]
    shutil.copy(first, second)
    assert package.run("print(times(2)(1), times(3)(1))") == "2 3"


@pytest.mark.slow
def test_a_damaged_file_is_replaced(package):
    package.run(ASK)
    for file in package.cached_files("outer-"):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    assert package.run(ASK) == "1 0"
    assert package.run(ASK) == "1 1"


@pytest.mark.slow
def test_an_upgrade_under_a_running_process_does_not_cache_its_old_code(package):
    upgrade = "import pathlib; file = pathlib.Path('kernels/inner.py')\n"
    upgrade += "file.write_text(file.read_text().replace('1', '2'))\n"
    assert package.run(upgrade + ASK) == "1 0"
    assert package.run(ASK) == "2 0"


@pytest.mark.slow
def test_another_processor_or_library_compiles_for_itself(package):
    package.run(ASK)
    assert package.run(ASK, NUMBA_CPU_NAME="generic") == "1 0"
    assert package.run(ASK) == "1 1"
    assert package.run(ASK, before="import numba; numba.__version__ += '.1'") == "1 0"


@pytest.mark.slow
def test_bounds_checks_are_not_lost_to_a_kernel_without_them(package):
    code = "import numpy\ntry: item(numpy.zeros(4)[:2], 3)\nexcept IndexError: print('checked')"
    assert package.run(code) == ""
    assert package.run(code, NUMBA_BOUNDSCHECK="1") == "checked"
