"""Running stages on Dask, within a memory limit, so that an interrupted run can resume.

A `Stage` declares its graph and its cost. The `Runner` skips it if its output is stored, and
otherwise gives it a `StageContext`. That runs the stage's collections on an `Engine`, which is
Dask's local scheduler or a cluster.
"""
