import ast
import inspect
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import distembed

PACKAGE = Path(__file__).parents[1] / "distembed"
LAYERS = [
    "version",
    "errors",
    "config",
    "kernels",
    "store",
    "runtime",
    "linalg",
    "corpus",
    "model",
    "words",
    "rce",
    "sentences",
    "analysis",
    "releases",
    "cli",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): set(imports(path))
    for path in PACKAGE.rglob("*.py")
    if not path.name.startswith("__")
}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    used = {
        name for module, names in MODULES.items() if module.split(".")[1] == layer for name in names
    }
    inner = {name.split(".")[1] for name in used if name.startswith("distembed.")}
    assert inner <= set(LAYERS[: LAYERS.index(layer) + 1])
    if layer == "kernels":
        assert not {name.split(".")[0] for name in used} & {"dask", "zarr"}


def test_every_module_has_a_layer_and_none_is_in_a_cycle():
    assert {module.split(".")[1] for module in MODULES} == set(LAYERS)
    assert set(TopologicalSorter(MODULES).static_order()) >= set(MODULES)


def test_a_public_function_is_in_the_file_of_its_name():
    public = [getattr(distembed, name) for name in distembed.__all__]
    functions = [thing for thing in public if inspect.isfunction(thing)]
    assert "rce" in [function.__name__ for function in functions]
    assert [f for f in functions if not f.__module__.endswith(f".{f.__name__}")] == []


def test_no_test_imports_the_benchmarks():
    tests = [
        path for path in Path(__file__).parent.rglob("*.py") if path.parent.name != "benchmarks"
    ]
    used = {name for path in tests for name in imports(path)}
    assert [name for name in used if name.startswith("tests.benchmarks")] == []


def test_the_solvers_know_nothing_of_words():
    used = {name for module in MODULES if ".linalg." in module for name in MODULES[module]}
    inner = {name.split(".")[1] for name in used if name.startswith("distembed.")}
    assert inner <= {"linalg", "runtime", "store", "kernels"}
