"""The stages from text to token ids and a vocabulary."""
