import asyncio
import json
import os

import anndata
import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.corpus.tokens.stream import chunks_of
from distembed.store import traffic
from distembed.store.arrays import ChunkedArray, read_array, write_array
from distembed.store.location import Location


def test_zarr_and_anndata_read_a_model(model, model_path):
    root = zarr.open_group(model_path, mode="r")
    stages = root.attrs["distembed"]["stages"]
    assert np.array_equal(root[stages["vectors"]]["vectors"][:], model.vectors)
    assert root[stages["vocabulary"]]["words"][:].tolist() == model.words
    tile = anndata.io.read_elem(root[stages["cooccurrence"]]["tiles/0.0"]).toarray()
    assert np.array_equal(tile, model.cooccurrence[: tile.shape[0], : tile.shape[1]].compute())
    reached = [
        node[...] for _, node in root.members(max_depth=None) if isinstance(node, zarr.Array)
    ]
    assert len(reached) == sum(
        "shape" in json.loads(p.read_text()) for p in model_path.rglob("zarr.json")
    )


def test_xarray_opens_the_vectors(model, model_path):
    stages = zarr.open_group(model_path, mode="r").attrs["distembed"]["stages"]
    stored = xarray.open_zarr(model_path, group=stages["vectors"], consolidated=False)
    assert stored["vectors"].dims == ("word", "dimension")
    assert np.array_equal(stored["vectors"], model.vectors)


@given(
    st.tuples(st.integers(1, 20), st.integers(1, 9)),
    st.tuples(st.integers(1, 25), st.integers(1, 9)),
    st.sampled_from(["float32", "uint8", "int64"]),
    st.booleans(),
)
def test_any_chunking_reads_back(tmp_path_factory, shape, chunks, dtype, compressed):
    path = tmp_path_factory.mktemp("array")
    values = np.arange(shape[0] * shape[1]).reshape(shape).astype(dtype)
    array = ChunkedArray.create(Location.of(path), shape, chunks, dtype, compressed)
    for index in array.indices():
        array.write_chunk(values[array.extent(*index)], *index)
    opened, rows = ChunkedArray.open(array.location), np.array([shape[0] - 1, 0, shape[0] // 2])
    assert np.array_equal(zarr.open_array(path, mode="r")[:], values)
    assert np.array_equal(opened.read(shape[0] // 3, 17), values[shape[0] // 3 : 17])
    assert np.array_equal(opened.take(rows), values[rows])


@pytest.mark.parametrize(
    "values",
    [
        np.zeros((5, 3), np.float32),
        np.zeros(0, np.int64),
        np.arange(12, dtype=np.uint16).reshape(3, 4).T,
        np.array(["", "día", "a\0", "two words"], object),
    ],
    ids=["zeros", "empty", "transposed", "strings"],
)
def test_an_array_comes_back_as_kernels_need_it(tmp_path, values):
    write_array(Location.of(tmp_path), values)
    found = read_array(Location.of(tmp_path))
    assert found.tolist() == values.tolist()
    assert found.dtype == values.dtype
    assert found.flags.writeable
    assert found.flags.c_contiguous
    assert found.flags.aligned


def test_an_array_is_read_within_an_event_loop_as_in_a_notebook(tmp_path):
    async def cell():
        write_array(Location.of(tmp_path), np.arange(3))
        return read_array(Location.of(tmp_path))

    assert asyncio.run(cell()).tolist() == [0, 1, 2]


def test_a_token_chunk_is_read_with_two_requests(model):
    chunk = chunks_of(model.internal.stages["corpus"])[0]
    before = traffic.totals()
    tokens = chunk.tokens()
    assert (traffic.totals() - before)["objects_read"] == 2

    group = zarr.open_group(chunk.location.url, mode="r")
    size = group.attrs["spellings"]
    lengths, counts, letters = np.split(group["spellings"][:], [size, 2 * size])
    assert np.array_equal(group["ids"][:], tokens.ids)
    assert np.array_equal(lengths, tokens.spellings.lengths)
    assert np.array_equal(counts, tokens.counts())
    assert letters.tobytes().startswith(tokens.spellings.letters.tobytes())


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="Pipes have no names here")
def test_a_pipe_is_read():
    reading_end, writing_end = os.pipe()
    os.write(writing_end, b"words")
    os.close(writing_end)
    assert Location.of(f"/dev/fd/{reading_end}").read() == b"words"
    os.close(reading_end)


@pytest.mark.parametrize("damage", ["flip", "truncate", "empty", "delete"])
def test_a_damaged_chunk_is_never_read_as_data(model_copy, damage):
    [chunk] = model_copy.glob("vectors-*/vectors/c.0.0")
    content = bytearray(chunk.read_bytes())
    content[40] ^= damage == "flip"
    chunk.write_bytes(content[: {"truncate": 100, "empty": 0}.get(damage)])
    if damage == "delete":
        chunk.unlink()
    with pytest.raises(distembed.DamagedModelError, match=r"c\.0\.0"):
        distembed.load(model_copy)["the"]


def test_a_newer_format_is_refused(model_copy):
    manifest = model_copy / "zarr.json"
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 99'))
    with pytest.raises(distembed.InputError, match="Upgrade"):
        distembed.load(model_copy)


def test_a_model_at_a_url(corpus, model):
    Location.of("memory://texts/corpus.txt").write(corpus.read_bytes())
    remote = distembed.build("memory://texts", "memory://models/one", dim=12)
    assert np.array_equal(remote.vectors, model.vectors)


def test_credentials_are_not_shown():
    location = Location.of("https://me:secret@files.invalid/a.txt?token=secret", {"key": "secret"})
    assert str(location) == "https://files.invalid/a.txt"
    assert "secret" not in repr(location)
