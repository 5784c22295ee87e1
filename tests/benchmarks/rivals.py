"""Running the other tools. Each returns its time, its peak memory, and its words and vectors."""

import json
import shlex
from functools import partial

import numpy as np
from gensim.models import KeyedVectors

from tests.benchmarks import workloads

DIM, WORKERS = 100, 2
GENSIM = f"""
import json, sys, gensim.models
corpus, output, settings = sys.argv[1:]
model = gensim.models.Word2Vec(
    corpus_file=corpus, sample=1e-4, vector_size={DIM}, workers={WORKERS}, **json.loads(settings)
)
model.wv.save(output)
"""
FASTTEXT = f"""
import sys, fasttext
model = fasttext.train_unsupervised(sys.argv[1], "skipgram", dim={DIM}, thread={WORKERS})
model.save_model(sys.argv[2])
"""
GLOVE = """
set -e; cd {folder}
vocab_count -min-count 5 < {corpus} > words
cooccur -memory 4 -vocab-file words -window-size 5 < {corpus} > pairs
shuffle -memory 4 < pairs > shuffled
glove -input-file shuffled -vocab-file words -save-file vectors -binary 0 -x-max 10 -iter 15"""


def gensim(corpus, folder, **settings):
    cost = workloads.measure("-c", GENSIM, corpus, folder / "saved", json.dumps(settings))
    keyed = KeyedVectors.load(str(folder / "saved"))
    return *cost, keyed.index_to_key, keyed.vectors


def fasttext(corpus, folder):
    from fasttext import load_model

    cost = workloads.measure("-c", FASTTEXT, corpus, folder / "saved")
    model = load_model(str(folder / "saved"))
    words = [word for word in model.words if word != "</s>"]
    return *cost, words, np.array([model[word] for word in words])


def glove(corpus, folder):
    script = GLOVE.format(folder=shlex.quote(str(folder)), corpus=shlex.quote(str(corpus)))
    cost = workloads.measure("-c", f"{script} -vector-size {DIM} -threads {WORKERS}", program="sh")
    keyed = KeyedVectors.load_word2vec_format(folder / "vectors.txt", no_header=True)
    return *cost, keyed.index_to_key, keyed.vectors


RIVALS = {
    "gensim skip-gram": partial(gensim, sg=1),
    "gensim skip-gram, tuned": partial(gensim, sg=1, epochs=10, negative=10),
    "gensim CBOW": partial(gensim, sg=0),
    "fastText": fasttext,
    "GloVe": glove,
}
