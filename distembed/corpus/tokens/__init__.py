"""The tokeniser, and text as arrays of token ids."""
