"""BERT and MiniLM on the sentence sets. They need `pip install sentence-transformers`.

python -m tests.benchmarks.transformer_peers
"""

import time

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.metrics import roc_auc_score

from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.benchmarks.statistics import correlations
from distembed.store.location import Location
from tests.benchmarks import sentences, workloads

# The library gives a plain encoder mean pooling.
MODELS = ["google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2"]
PAWS_PAIRS = 1000


def scored(model, file, most=None):
    """Return the pairs' cosines and scores, and the sentences embedded in a second."""
    pairs = read_benchmark(Location.of(file))
    texts = [text for pair in pairs.items[:most] for text in pair]
    distinct, places = np.unique(texts, return_inverse=True)
    started = time.process_time()
    vectors = model.encode(distinct.tolist(), normalize_embeddings=True)[places]
    speed = len(distinct) / (time.process_time() - started)
    return np.sum(vectors[::2] * vectors[1::2], axis=1), pairs.scores[:most], speed


def main():
    rows = []
    for name in MODELS:
        model = SentenceTransformer(name, device="cpu")
        sets = [scored(model, sentences.files(each)[-1]) for each in sentences.SETS]
        cosines, labels, speed = scored(
            model, workloads.data_folder() / "eval/paws/dev.tsv", PAWS_PAIRS
        )
        cells = [sentences.shown({"cosine": correlations(*own[:2])}) for own in sets]
        rows.append([name, *cells, float(roc_auc_score(labels, cosines)), f"{speed:,.0f}"])
    workloads.print_markdown(
        ["", *sentences.SETS, "PAWS", "PAWS sentences a second and core"], rows
    )


if __name__ == "__main__":
    main()
