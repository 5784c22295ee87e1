"""The tokeniser, and tokens as arrays."""
