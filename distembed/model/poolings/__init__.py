"""One file for each way in which a sentence's words become a vector."""
