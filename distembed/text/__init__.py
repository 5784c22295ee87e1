"""Corpus readers and the tokeniser."""
