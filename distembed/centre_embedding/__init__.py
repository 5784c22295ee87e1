"""Training by Recursive Center Embedding."""
