"""Making the fixture of a release: python -m tests.compatibility.freezing

A fixture is made once, by the release itself, and is never made again.
"""

import json
import os
import pickle
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import distembed
from distembed.store.location import Location
from distembed.store.manifest import finished_manifest

HERE = Path(__file__).parent
OPTIONS = {"dim": 3, "min_count": 2, "subsample": 0}
SENTENCE = "The bakers sell warm bread."
BUILT = ["default", "guided", "items", "collection", "collection/releases/1"]
MODELS = [*BUILT, "slim", "imported"]
EMBEDDED = ["hybrid.zarr", "hybrid.parquet", "hybrid.npy", "bare.npy"]
PICKLES = ["folder.pickle", "temporary.pickle", "vectorizer.pickle"]
CONFIG = """corpus = "text.txt"
output = "collection"
[release]
exports = ["word2vec"]
[guide]
antonyms = ["antonyms.txt"]
[build]
dim = 3
min_count = 2
subsample = 0
"""


def answers():
    """Return what each thing in the current folder gives through the public interface."""
    found = {}
    for name in MODELS:
        model = distembed.load(name)
        sentence = model.words[:3] if name == "items" else SENTENCE
        found[f"{name} words"] = model.words
        found[f"{name} counts"] = model.counts
        found[f"{name} vectors"] = model.vectors
        found[f"{name} neighbours"] = [word for word, _ in model.most_similar(model.words[3])]
        for pooling in ("compact", "sif", "rce"):
            found[f"{name} {pooling}"] = model.embed([sentence], pooling)
        if name in BUILT:
            found[f"{name} cooccurrence"] = model.cooccurrence[:4].compute()
            found[f"{name} similarity"] = model.similarity()[:4].compute()
    found["releases"] = [release["status"] for release in distembed.list_releases("collection")]
    for name in EMBEDDED:
        hits = distembed.search("default", name, "a boat at sea", topn=3)
        found[f"{name} rows"] = [hit["row"] for hit in hits]
        found[f"{name} cosines"] = [hit["cosine"] for hit in hits]
        found[f"{name} texts"] = [hit["labels"].get("text", "") for hit in hits]
    for name in PICKLES:
        thing = pickle.loads(Path(name).read_bytes())
        embed = getattr(thing, "transform", None) or thing.embed
        found[name] = embed([SENTENCE])
    return {key: np.asarray(value).tolist() for key, value in found.items()}


def write_models():
    default = distembed.build("text.txt", "default", stop_words=["every"], **OPTIONS)
    distembed.slim(default, "slim")
    distembed.guide(default, "guided", synonyms=[("boat", "ship")], antonyms=[("hot", "warm")])
    baskets = [[f"SKU-{(n * step) % 17}" for step in (1, 2, 3, 5)] for n in range(1, 60)]
    distembed.build(texts=baskets, output="items", recipe="items", dim=3)
    default.export("vectors.txt")
    distembed.import_vectors("vectors.txt", "imported")


def write_collection():
    Path("antonyms.txt").write_text("hot,warm\n")
    for more in ("window = 4\n", ""):
        Path("rebuild.toml").write_text(CONFIG + more)
        distembed.rebuild("rebuild.toml")


def write_embeddings():
    for name in EMBEDDED[:-1]:
        distembed.embed("default", "text.txt", name, pooling="hybrid", width=64, keep_text=True)
    distembed.embed("default", "text.txt", EMBEDDED[-1])


def write_pickles():
    # `load` would make the path absolute, and the fixture is unpacked anywhere.
    in_folder = distembed.Model(*finished_manifest(Location("default")))
    temporary = distembed.build("text.txt", **OPTIONS)
    vectorizer = distembed.SentenceVectorizer("default", "hybrid", width=16).fit([])
    for name, thing in zip(PICKLES, (in_folder, temporary, vectorizer), strict=True):
        Path(name).write_bytes(pickle.dumps(thing))


def freeze():
    shutil.copy(HERE / "text.txt", ".")
    write_models()
    write_collection()
    write_embeddings()
    write_pickles()
    Path("answers.json").write_text(json.dumps(answers()))
    archive = HERE / f"release-{distembed.__version__}.zip"
    with zipfile.ZipFile(archive, "x", zipfile.ZIP_DEFLATED) as out:
        for path in sorted(filter(Path.is_file, Path().rglob("*"))):
            out.write(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        freeze()
        os.chdir(HERE)
