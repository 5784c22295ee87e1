"""The version of distembed."""

__version__ = "0.1.0"
