import shutil
import subprocess
import sys
from pathlib import Path

import distembed.kernels

OUTER = """
from kernels.inner import inner
from kernels.jit import kernel

@kernel
def outer():
    return inner()
"""


def test_the_cache_follows_every_source_and_is_disposable(tmp_path):
    (folder := tmp_path / "kernels").mkdir()
    shutil.copy(Path(distembed.kernels.__file__).with_name("jit.py"), folder)
    (folder / "outer.py").write_text(OUTER)

    def answer(value):
        source = f"from kernels.jit import kernel\n@kernel\ndef inner():\n    return {value}\n"
        (folder / "inner.py").write_text(source)
        command = sys.executable, "-c", "from kernels.outer import outer; print(outer())"
        return int(subprocess.check_output(command, cwd=tmp_path))

    assert [answer(1), answer(22)] == [1, 22]
    indexes = list(folder.rglob("*.nbi"))
    assert indexes
    for index in indexes:
        index.write_bytes(b"")
    assert answer(22) == 22
