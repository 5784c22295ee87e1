"""The reading side: opening a model, and all that is done with one without training.

Start at `model.py`, the class that users get. It stands on `internals.py`, which reads the stored
stages, and hands its work on: single words to `queries.py`, sentences to `pooling/`, and the
matrices to `similarity.py`. `exports/` and `imports/` exchange vectors with other tools.
"""
