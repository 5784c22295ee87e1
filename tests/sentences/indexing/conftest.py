import pytest


@pytest.fixture
def small_segments(monkeypatch):
    """Spread a test's few documents over segments as awkwardly as a large collection's."""
    monkeypatch.setattr("distembed.sentences.indexing.documents.SEGMENT_BYTES", 2000)
