"""Options and named recipes, declared once for Python, flags and TOML."""

from distembed.config.declarations import Band, Options, WordList, flag, option_name, refuse_unknown
from distembed.config.options import (
    BuildOptions,
    ClusterOptions,
    EmbedOptions,
    FileOptions,
    ImportOptions,
    ModelOptions,
    PoolingOptions,
    RceOptions,
    Resources,
    TextOptions,
    ThesaurusOptions,
    VocabularyOptions,
    Workers,
)

__all__ = [
    "Band",
    "BuildOptions",
    "ClusterOptions",
    "EmbedOptions",
    "FileOptions",
    "ImportOptions",
    "ModelOptions",
    "Options",
    "PoolingOptions",
    "RceOptions",
    "Resources",
    "TextOptions",
    "ThesaurusOptions",
    "VocabularyOptions",
    "WordList",
    "Workers",
    "flag",
    "option_name",
    "refuse_unknown",
]
