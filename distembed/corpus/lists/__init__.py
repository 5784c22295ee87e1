"""Small files that are read whole: lists of words, synonyms and queries."""
