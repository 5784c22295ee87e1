"""The version of distembed."""

__version__ = "0.2.0"
