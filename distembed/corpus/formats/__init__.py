"""The formats of corpus files, and telling them apart."""
