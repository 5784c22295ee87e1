"""One file for each kind of context."""
