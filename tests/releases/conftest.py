import pytest

from tests.corpora import topical_text


class Nightly:
    """A folder of text that grows, and the configuration of its collection."""

    def __init__(self, folder):
        self.text, self.config, self.output = folder / "text", folder / "c.toml", folder / "models"
        self.text.mkdir()
        self.write(0, lines=900)
        self.configure()

    def write(self, number, lines=60, seed=None):
        text = topical_text(lines, number if seed is None else seed)
        (self.text / f"{number:02}.txt").write_text(text, encoding="utf-8")

    def configure(self, rest="", table="[build]\ndim = 5", output="models"):
        self.config.write_text(f'corpus = ["text"]\noutput = "{output}"\n{table}\n{rest}\n')


@pytest.fixture
def nightly(tmp_path):
    return Nightly(tmp_path)
