import gzip
import json

import numpy as np
import pandas
import pyarrow.parquet
import pytest
from safetensors import safe_open

import distembed
from distembed.config.extensions import EXPORTS
from distembed.model.exports.export import is_export
from distembed.store.location import Location


@pytest.mark.parametrize("kind", EXPORTS)
def test_each_format_recognises_its_export_and_no_other_does(model, tmp_path, kind):
    export = EXPORTS[kind]
    if export.extra:
        pytest.importorskip(export.extra)
    for ending in ("", ".gz"):
        target = Location.of(tmp_path / f"{export.usual_name}{ending}")
        assert not export.recognises(target)
        assert export.foreign_files(target) == []
        model.export(target.url, kind)
        assert [name for name in EXPORTS if EXPORTS[name].recognises(target)] == [kind]
        assert export.foreign_files(target) == []
        places = export.places(target)
        assert {place.name for place in places} >= set(target.children())
        assert all(place.exists() for place in places)
    assert all(is_export(Location.of(path)) for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"The river flows.\nIt is wide.\n",
        gzip.compress(b"The river flows.\n"),
        b"\x1f\x8b\x08 cut short",
        b"river\nlake\n",
        b"river 500\nlake 20\n",
        b"12 45 78\n13 45 99\n",
        b"3 2\n1 2 5\n2 3 1\n3 1 4\n",
        b"2 1\nthe lake\nthe pond\n",
        b"rome 41.9027835 12.4963655\noslo 59.9138688 10.7522454\n",
        b"tea 1.5 2\nmilk 0.25 3\n",
        b"word,count,score\nriver,5,0.5\n",
        b"\x80\x04a pickle",
        b"PAR1 and no more",
    ],
)
def test_a_users_file_is_no_export(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    place = Location.of(tmp_path / "file")
    assert not is_export(place)
    assert EXPORTS["word2vec"].foreign_files(place) == [place]


def test_a_users_tables_lists_and_folders_are_foreign(model, tmp_path):
    folder = Location.of(tmp_path)
    pandas.DataFrame({"word": ["a"], "count": [1]}).to_parquet(tmp_path / "counts.parquet")
    model.export(tmp_path / "noted.parquet")
    noted = pandas.read_parquet(tmp_path / "noted.parquet").assign(note="mine")
    noted.to_parquet(tmp_path / "noted.parquet")
    np.save(tmp_path / "sentences.npy", np.ones((2, 3), np.float32))
    (tmp_path / "stop.words.txt").write_text("the\nof\n")
    (tmp_path / "README.md").write_text("My project")
    assert not any(is_export(folder / name) for name in folder.children())
    assert not is_export(folder)
    assert EXPORTS["npy"].foreign_files(folder / "stop.npy") == [folder / "stop.words.txt"]
    assert EXPORTS["model2vec"].foreign_files(folder) == [folder / "README.md"]
    assert EXPORTS["projector"].foreign_files(folder) == []


def test_a_pipeline_with_components_is_foreign(tmp_path):
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("sentencizer")
    pipeline.to_disk(tmp_path)
    assert len(EXPORTS["spacy"].foreign_files(Location.of(tmp_path))) == 4


def test_exports_record_what_made_them(model, tmp_path):
    origin = {
        "version": distembed.__version__,
        "vectors": model.internal.manifest["stages"]["vectors"],
    }
    for name in ("v.parquet", "v.safetensors", "model2vec"):
        model.export(tmp_path / name)
    metadata = pyarrow.parquet.read_schema(tmp_path / "v.parquet").metadata
    assert json.loads(metadata[b"distembed"]) == origin
    with safe_open(tmp_path / "v.safetensors", "numpy") as tensors:
        assert json.loads(tensors.metadata()["distembed"]) == origin
    assert json.loads((tmp_path / "model2vec/config.json").read_text())["distembed"] == origin
    spacy = pytest.importorskip("spacy")
    model.export(tmp_path / "spacy")
    assert spacy.load(tmp_path / "spacy").meta["distembed"] == origin
