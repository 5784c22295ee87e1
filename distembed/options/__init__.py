"""Options and named recipes, declared once for Python, flags and TOML."""

from distembed.options.catalogue import (
    BuildOptions,
    ClusterOptions,
    EmbedOptions,
    FileOptions,
    ModelOptions,
    PoolingOptions,
    RceOptions,
    Resources,
    TextOptions,
    VocabularyOptions,
    Workers,
)
from distembed.options.declaring import Band, Options, WordList, flag, option_name, refuse_unknown

__all__ = [
    "Band",
    "BuildOptions",
    "ClusterOptions",
    "EmbedOptions",
    "FileOptions",
    "ModelOptions",
    "Options",
    "PoolingOptions",
    "RceOptions",
    "Resources",
    "TextOptions",
    "VocabularyOptions",
    "WordList",
    "Workers",
    "flag",
    "option_name",
    "refuse_unknown",
]
