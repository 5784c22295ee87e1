"""The stages that make an index. `sentences/index.py` runs them.

    corpus → [sample → start → vectors → pooling] → passages

The stages in brackets train the span encoder, and run only when the collection has changed enough.
"""
