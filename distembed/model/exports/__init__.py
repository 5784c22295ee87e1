"""The formats in which other tools take vectors.

Each format is an `Export`, from `export.py`, with a line in `EXPORTS` in
`distembed/config/extensions.py`. Besides writing, a format recognises its own files, so that an
export replaces only an earlier export, and is never read as a part of a corpus.
"""
