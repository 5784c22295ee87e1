"""The versions of distembed, and of the library whose dictionaries decide some of its tokens."""

from functools import cache

__version__ = "0.3.0"


@cache
def installed_segmenter() -> str:
    """Name the word segmenter and its version, as in "icu4py 1.2.0", without loading it."""
    from importlib.metadata import version

    return f"icu4py {version('icu4py')}"
