"""Making the fixture of a new storage format: python -m tests.compatibility.freezing

A fixture is made once, when its format is released, and is never made again.
"""

import json
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import distembed
from distembed.store.manifest import FORMAT_VERSION

HERE = Path(__file__).parent
OPTIONS = {"dim": 3, "min_count": 2, "subsample": 0}
MODELS = ["model", "slim", "rce", "collection", "collection/releases/1", "collection/releases/3"]
CONFIG = (
    'corpus = "text.txt"\noutput = "collection"\n[build]\ndim = 3\nmin_count = 2\nsubsample = 0\n'
)


def answers(folder):
    """Return what each stored thing gives through the public interface."""
    found = {}
    for name in MODELS:
        model = distembed.load(folder / name)
        facts = {"words": model.words, "counts": model.counts, "vectors": model.vectors}
        facts |= {p: model.embed("The bakers sell warm bread.", p) for p in ("sif", "rce")}
        if name == "rce":
            facts["contexts"] = [
                row["centre"] for row in model.contexts().compute(scheduler="sync")
            ]
        elif name != "slim":
            facts["cooccurrence"] = model.cooccurrence[:4].compute()
            facts["similarity"] = model.similarity()[:4].compute()
        found |= {f"{name} {key}": np.asarray(value).tolist() for key, value in facts.items()}
    found["releases"] = [each["status"] for each in distembed.list_releases(folder / "collection")]
    for name in ("sentences.zarr", "sentences.parquet"):
        matches = distembed.search(folder / "model", folder / name, "a boat at sea", topn=2)
        found[name] = [match["labels"]["text"] for match in matches]
    return found


def freeze(folder):
    text = Path(shutil.copy(HERE / "text.txt", folder))
    model = distembed.build(text, folder / "model", similarity="stored", phrases=True, **OPTIONS)
    distembed.slim(model, folder / "slim")
    distembed.rce(text, folder / "rce", dim=3, min_count=2, epochs=2)
    for name in ("sentences.zarr", "sentences.parquet"):
        distembed.embed(model, text, folder / name, keep_text=True)
    for rest in ("window = 4", "", "max_vocab = 9"):  # The last is refused.
        (folder / "rebuild.toml").write_text(CONFIG + rest)
        with suppress(distembed.GateError):
            distembed.rebuild(folder / "rebuild.toml")
    (folder / "rebuild.toml").write_text(CONFIG)
    (folder / "answers.json").write_text(json.dumps(answers(folder)))
    with zipfile.ZipFile(HERE / f"format-{FORMAT_VERSION}.zip", "x", zipfile.ZIP_DEFLATED) as out:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            out.write(path, path.relative_to(folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        freeze(Path(temporary))
