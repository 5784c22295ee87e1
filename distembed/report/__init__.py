"""Looking at a model: groups of its vectors, and the HTML report."""
