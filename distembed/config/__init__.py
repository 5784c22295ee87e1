"""Options and named recipes, declared once for Python, flags and TOML."""

from distembed.config.declarations import (
    FrequencyRange,
    Options,
    WordList,
    flag,
    option_name,
    refuse_unknown,
)
from distembed.config.model_options import BuildOptions, ModelOptions, RceOptions, VocabularyOptions
from distembed.config.options import (
    ClusterOptions,
    EmbedOptions,
    FileOptions,
    ImportOptions,
    IndexOptions,
    PoolingOptions,
    Resources,
    TextOptions,
    ThesaurusOptions,
    Workers,
)

__all__ = [
    "BuildOptions",
    "ClusterOptions",
    "EmbedOptions",
    "FileOptions",
    "FrequencyRange",
    "ImportOptions",
    "IndexOptions",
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
