"""Cutting a corpus into partitions, and reading each in bounded memory.

A partition is what one task reads. It yields blocks, each a run of whole records from one file,
and a block gives its text. On the way, a tally counts what was found and what was skipped.
"""
