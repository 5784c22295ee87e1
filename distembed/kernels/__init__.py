"""Compiled loops. They take and return arrays, run serially and release the GIL."""
