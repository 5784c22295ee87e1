"""Word vectors from a centred similarity matrix, one module per stage."""
