"""Moving a model's vectors by outside knowledge: lists of words, or a teacher."""
