"""The second paper: Recursive Center Embedding, from its hierarchy to its sentence vectors."""
