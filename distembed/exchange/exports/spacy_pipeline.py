"""A blank spaCy pipeline with the vectors, for `spacy.load` or `--paths.vectors`."""

from pathlib import Path

import numpy as np

from distembed.exchange.export_files import Export
from distembed.model.model import Model


def _save(model: Model, folder: Path) -> None:
    import spacy.vectors

    pipeline = spacy.blank("xx")
    pipeline.vocab.vectors = spacy.vectors.Vectors(
        strings=pipeline.vocab.strings,
        data=np.array(model.vectors),
        keys=[*map(pipeline.vocab.strings.add, model.words)],
    )
    for row, word in enumerate(() if model._tokeniser.keep_case else model.words):
        for form in {word.capitalize(), word.upper()} - model._rows.keys():
            if model.index(form) == row:
                pipeline.vocab.vectors.add(pipeline.vocab.strings.add(form), row=row)
    pipeline.to_disk(folder)


SPACY = Export("spacy", names="spacy$", folder=_save, extra="spacy")
