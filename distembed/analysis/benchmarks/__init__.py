"""Benchmark files, and scoring a model on each kind."""
