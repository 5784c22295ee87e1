"""Benchmark files, and a model's scores on them."""
