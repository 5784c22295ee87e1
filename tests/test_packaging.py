import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from tests.test_layers import MODULES

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_every_import_is_declared_and_python_is_bounded():
    extras = [
        own
        for name, own in PROJECT["optional-dependencies"].items()
        if name not in ("test", "consumers")
    ]
    declared = {
        re.match(r"[\w.-]+", n)[0].lower()
        for own in [PROJECT["dependencies"], *extras]
        for n in own
    }
    imported = {name.split(".")[0] for names in MODULES.values() for name in names}
    homes = packages_distributions() | {"distributed": ["dask"]}
    for name in imported - sys.stdlib_module_names - {"distembed"}:
        assert declared & {home.lower().replace("_", "-") for home in homes.get(name, [name])}, name
    assert "<" in PROJECT["requires-python"]


def test_every_kubernetes_job_has_a_deadline():
    for name in ("build", "rebuild"):
        assert "activeDeadlineSeconds" in (ROOT / f"deploy/kubernetes/{name}.yaml").read_text()
