import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import distembed
from distembed.releases.configuration import Config
from distembed.store.location import Location
from docs.hooks import commands
from tests.corpora import topical_text

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WORDS = "lobster lobsters seafood eye glass shore paris france rome a dog barks the battery died"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Build the site. It is strict, so any warning fails, such as that of a broken link."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "-q", "-f", ".mkdocs.yml", "-d", folder]
    # The theme would print news about itself, which is no warning about the site.
    environment = {**os.environ, "NO_MKDOCS_2_WARNING": "1"}
    built = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")
    return folder


@pytest.mark.slow
def test_the_site_has_every_flag_and_public_name_and_its_formulas(site):
    reference = (site / "reference/commands.html").read_text("utf-8")
    for name, command in commands():
        assert f'id="{name.replace(" ", "-")}"' in reference
        flags = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        assert [flag for flag in flags if flag not in reference] == []

    reference = (site / "reference/python.html").read_text("utf-8")
    names = [name for name in [*distembed.__all__, *dir(distembed.Model)] if name[0] != "_"]
    assert [name for name in names if f'.{name}"' not in reference] == []
    assert "<math" in (site / "methods/rce.html").read_text("utf-8")


def test_the_links_of_the_readme_lead_to_files_and_headings():
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[0].read_text("utf-8")):
        assert (ROOT / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_deployed_configurations_are_valid(tmp_path):
    embedded = re.search(
        r"toml: \|\n(.*)---", (ROOT / "deploy/kubernetes/rebuild.yaml").read_text(), re.S
    )
    (tmp_path / "pod.toml").write_text(embedded[1])
    for path in (ROOT / "deploy/rebuild.toml", tmp_path / "pod.toml"):
        assert Config.read(Location.of(path), {}).output.endswith("/vectors")


@pytest.fixture(scope="module")
def users_folder(tmp_path_factory):
    """Return a folder with the files that the examples name."""
    folder, lines = tmp_path_factory.mktemp("user"), topical_text(400).splitlines()
    pairs = "".join(f"{word}\tlobster\t{n}\n" for n, word in enumerate(WORDS.split()))
    scored = "".join(f"{line} {WORDS}\ta dog barks\t{n}\n" for n, line in enumerate(lines[:9]))
    events = [(n, item) for n, line in enumerate(lines) for item in line.split()]
    files = {
        "texts/a.txt": "\n".join(lines + [WORDS] * 40),
        "early/a.txt": "\n".join(lines[:200]),
        "late/a.txt": "\n".join(lines[200:]),
        "dumps/2026/b.jsonl": '{"text": "the shore"}',
        "sentences.txt": "\n".join([*lines[:40], WORDS]),
        "reviews.csv": "id,text\n" + "".join(f"{n},{line} the\n" for n, line in enumerate(lines)),
        "analogies.txt": "paris france rome shore\n",
        "baskets.txt": "\n".join(f"{line} SKU-1042" for line in lines),
        "orders.csv": "order_id,item_id\n" + "".join(f"{n},{item}\n" for n, item in events),
        "plays/a.csv": "user,time,song\n" + "".join(f"{n},1,{item}\n" for n, item in events),
        "glove.txt": "a 1 2\nb 3 4\n",
        "pairs.tsv": pairs,
        "queries.tsv": "q1\tthe battery died\n",
        "same.csv": "lobster,seafood\n",
        "opposite.csv": "eye,shore\n",
        "never.txt": "glass\n",
        "qrels.txt": "q1 0 7 1\n",
    } | dict.fromkeys(["sentence-pairs.tsv", "dev.tsv", "test.tsv"], scored)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    distembed.build(folder / "texts", folder / "mine.zarr")
    return folder


def examples(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::distembed.ConvergenceWarning")
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if re.search(
            r"^(import )?(distembed|zarr)\b", "\n".join(c for _, c in examples(page)), re.M
        )
    ],
    ids=lambda page: page.stem,
)
def test_the_examples_run(cli, page, users_folder, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(users_folder, tmp_path / "user"))
    for language, code in examples(page):
        if "127.0.0.1:8786" in code:
            code = code.replace("tcp://127.0.0.1:8786", request.getfixturevalue("scheduler"))
        if language == "toml":
            Path("nightly.toml").write_text(code)
        elif language == "python":
            exec(code, {})
        for line in re.findall(r"^distembed (.*)", code.replace("\\\n", ""), re.M):
            status, _, errors = cli(*shlex.split(line, comments=True))
            assert status == 0, f"{line}: {errors}"


@pytest.mark.slow
def test_each_commands_help_has_an_example_that_runs(cli, users_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_folder, tmp_path / "user"))
    Path("nightly.toml").write_text('corpus = "texts"\noutput = "models/news"\nbuild.dim = 8')
    distembed.rebuild("nightly.toml")
    Path("texts/b.txt").write_text(WORDS)
    for name, command in commands():
        arguments = shlex.split(command.help.partition("Example: distembed ")[2])
        assert arguments[: len(name.split())] == name.split()
        if name != "demo":  # The tutorial runs that.
            status, _, errors = cli(*arguments)
            assert status == 0, f"{name}: {errors}"
