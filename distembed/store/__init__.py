"""The on-disk format: Zarr v3 at a local path or any fsspec URL."""
