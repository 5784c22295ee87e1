import re
from pathlib import Path

import typer

import distembed
from distembed.cli.main import app

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def test_the_reference_has_every_command_and_flag():
    for name, command in typer.main.get_command(app).commands.items():
        assert f"| `{name} " in REFERENCE
        for parameter in command.params:
            spellings = [
                flag for flag in parameter.opts + parameter.secondary_opts if flag[0] == "-"
            ]
            assert not spellings or any(re.search(rf"{flag}\b", REFERENCE) for flag in spellings)


def test_the_reference_has_every_public_name():
    names = [name for name in [*distembed.__all__, *vars(distembed.Model)] if name[0] != "_"]
    assert [name for name in names if f"`{name}" not in REFERENCE] == []


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
