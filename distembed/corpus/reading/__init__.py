"""Cutting a corpus into partitions, and reading each in bounded memory."""
