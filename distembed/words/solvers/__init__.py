"""Eigensolvers for a symmetric operator whose vectors live in chunks."""
