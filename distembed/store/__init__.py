"""The format on disk: Zarr v3 at a local path or any fsspec URL. See docs/reference/storage.md.

From the bottom up:

- `location` names a place, and reads and writes whole objects through fsspec. `local_files`,
  `remote` and `remote_files` add atomic writes, time limits and errors by cause.
- `zarr_store` and `event_loop` let zarr-python use a location. `documents` and `damage` deal with
  checksums.
- `metadata`, `arrays`, `vectors` and `tiles` store groups, arrays and sparse matrices.
- `layout`, `manifest`, `inventory` and `lease` make a model's folder of those.
- `upgrade` opens what earlier releases stored.
"""
