"""Eigensolvers over Dask graphs, which know nothing of words."""
