import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import distembed
from distembed.cli.main import app
from distembed.releases.configuration import Config
from distembed.store.location import Location
from tests.corpora import topical_text

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
WORDS = "lobster lobsters seafood eye glass shore paris france rome a dog barks the battery died"


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_the_reference_has_every_command_and_flag():
    for name, command in commands(typer.main.get_command(app)):
        assert f"| `{name} " in REFERENCE
        for parameter in command.params:
            spellings = [
                flag for flag in parameter.opts + parameter.secondary_opts if flag[0] == "-"
            ]
            assert not spellings or any(re.search(rf"{flag}\b", REFERENCE) for flag in spellings)


def test_the_reference_has_every_public_name():
    names = [name for name in [*distembed.__all__, *dir(distembed.Model)] if name[0] != "_"]
    assert [name for name in names if f"`{name}" not in REFERENCE] == []


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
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
