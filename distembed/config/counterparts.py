"""What the arguments of gensim, word2vec, fastText and GloVe are called here."""

# Names in lower case and without separators. An answer is an option, or a reason.
_ANSWERS = {
    "vectorsize size dim nocomponents": "dim",
    "window ws windowsize": "window",
    "mincount": "min_count",
    "sample t": "subsample",
    "thread threads": "workers",
    "memory": "memory",
    "seed": "seed",
    "maxfinalvocab maxvocabsize maxvocab": "max_vocab",
    "bucket": "max_ngrams",
    "trimrule": "word_list",
    "shrinkwindows distanceweighting": "window_shape",
    "nsexponent": "smoothing",
    "output savefile": "output",
    "sentences corpusiterable": "texts",
    "corpusfile train input inputfile": "The corpus is the first argument.",
    "epochs epoch iter": "The text is counted once, and --refine's passes need no tuning.",
    "sg cbow hs cbowmean loss model": "There is one method; --recipe chooses among its variants.",
    "negative neg": "Every unseen pair counts, so none is sampled.",
    "alpha minalpha lr eta lrupdaterate xmax gradclip": "There is no rate or weighting to tune.",
    "minn maxn wordngrams": "Subwords have 4 to 6 characters; --no-subwords turns them off.",
    "batchwords hashfxn sortedvocab nullword": "Results repeat exactly, and words are sorted.",
    "computeloss callbacks verbose debug": "Stages are logged, and the model's info has the loss.",
    "binary": "`distembed export` writes other tools' formats.",
    "savevocab readvocab vocabfile": "The model keeps its vocabulary; --word-list limits it.",
    "pretrainedvectors": "`distembed guide --teacher` borrows from other vectors.",
    "classes": "`distembed cluster` groups the words.",
    "symmetric": "Windows are symmetric, and --directional adds left and right contexts.",
}
COUNTERPARTS = {name: answer for names, answer in _ANSWERS.items() for name in names.split()}


def counterpart(name: str) -> str | None:
    return COUNTERPARTS.get(name.lower().replace("_", "").replace("-", ""))
