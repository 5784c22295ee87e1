"""Looking into vectors: groups."""
