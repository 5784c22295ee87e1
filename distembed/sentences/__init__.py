"""Embedding a corpus with any model, and searching the result."""
