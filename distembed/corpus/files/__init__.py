"""Finding and opening users' files."""
