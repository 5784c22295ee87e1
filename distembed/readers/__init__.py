"""Reading users' files: corpora, word lists, vectors and configurations."""
