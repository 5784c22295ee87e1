"""What an install brings. `.ci/run` checks other platforms' wheels and the lowest versions."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.test_layers import MODULES

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
DEVELOPERS_EXTRAS = {"docs", "test", "consumers", "benchmarks", "lint"}


def by_name(lines):
    requirements = [Requirement(line) for line in lines]
    return {canonicalize_name(requirement.name): requirement for requirement in requirements}


CORE = by_name(PROJECT["dependencies"])
OPTIONAL = by_name(line for name in EXTRAS.keys() - DEVELOPERS_EXTRAS for line in EXTRAS[name])


def installed_with(requirements):
    """Return the names of all the distributions that these requirements bring."""
    seen = set()
    waiting = list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) in seen:
                continue
            seen.add((name, extra))
            for needed in map(Requirement, metadata.requires(name) or []):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    waiting.append(needed)
    return {name for name, _ in seen}


def test_every_import_is_declared_for_users():
    distributions = metadata.packages_distributions()
    imported = {name.split(".")[0] for names in MODULES.values() for name in names}
    undeclared = set()
    for package in imported - sys.stdlib_module_names - {"distembed"}:
        providers = {canonicalize_name(name) for name in distributions.get(package, [package])}
        if providers.isdisjoint(CORE | OPTIONAL):
            undeclared.add(package)
    assert undeclared == set()


def test_nothing_brings_the_package_that_has_no_wheel_for_arm():
    brought = installed_with(CORE.values())
    assert "tornado" in brought  # Which only distributed asks for.
    assert "pytrec-eval-terrier" not in brought


@pytest.mark.parametrize("name", ["dask", "distributed", "llvmlite", "numba", "threadpoolctl"])
def test_a_library_whose_internals_are_used_is_capped_at_the_tested_release(name):
    tested = Version(metadata.version(name))
    assert tested in CORE[name].specifier
    assert f"{tested.major}.{tested.minor + 1}" not in CORE[name].specifier


@pytest.mark.parametrize(
    ("name", "version"),
    [("typer", "0.17.4"), ("lxml", "5.4.0"), ("spacy", "3.7.5"), ("model2vec", "0.12.0")],
)
def test_a_release_that_is_known_to_fail_is_excluded(name, version):
    assert version not in (CORE | OPTIONAL)[name].specifier


def test_the_pythons_that_are_allowed_are_those_that_are_listed():
    versions = [f"3.{minor}" for minor in range(30)]
    allowed = list(SpecifierSet(PROJECT["requires-python"]).filter(versions))
    prefix = "Programming Language :: Python :: "
    assert allowed == [v for v in versions if prefix + v in PROJECT["classifiers"]]


def test_every_kubernetes_job_has_a_deadline():
    jobs = []
    for path in ROOT.glob("deploy/kubernetes/*.yaml"):
        for resource in yaml.safe_load_all(path.read_text(encoding="utf-8")):
            if resource["kind"] == "Job":
                jobs.append(resource["spec"])
            elif resource["kind"] == "CronJob":
                jobs.append(resource["spec"]["jobTemplate"]["spec"])
    assert len(jobs) == 2
    assert all(job["activeDeadlineSeconds"] > 0 for job in jobs)
