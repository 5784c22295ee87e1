"""Recursive Center Embedding, and sentence vectors from any model."""
