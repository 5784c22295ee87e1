import pytest

from distembed import config
from distembed.config import keywords

TWINS = {
    keywords.WorkerKeywords: [config.Workers],
    keywords.ResourceKeywords: [config.Resources],
    keywords.TextKeywords: [config.TextOptions],
    keywords.PoolingKeywords: [config.PoolingOptions],
    keywords.BuildKeywords: [config.BuildOptions, config.Resources],
    keywords.RceKeywords: [config.RceOptions, config.Resources],
    keywords.EmbedKeywords: [config.EmbedOptions, config.PoolingOptions, config.Resources],
    keywords.SifKeywords: [config.FileOptions, config.Resources],
    keywords.IndexKeywords: [config.IndexOptions, config.Workers],
    keywords.ClusterKeywords: [config.ClusterOptions, config.Workers],
    keywords.ImportKeywords: [config.ImportOptions],
    keywords.ThesaurusKeywords: [config.ThesaurusOptions],
}


@pytest.mark.parametrize("typed", TWINS, ids=lambda typed: typed.__name__)
def test_the_keywords_are_the_declared_options(typed):
    assert typed.__optional_keys__ == {name for kind in TWINS[typed] for name in kind.names()}
