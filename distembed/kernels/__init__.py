"""Compiled loops. They take and return arrays, run serially and release the GIL.

Nothing here checks bounds. Three habits recur, all for speed:

- An index is cast to `np.uint64`, which spares numba's test for a negative one. What is added to
  it is unsigned too, as `one` is in many loops, since a mixed sum would change its type.
- A loop always writes its next output, and then advances by a condition's 0 or 1. That avoids a
  branch which the processor could not predict. The output has a spare element for the last write.
- `prefetch` asks for the memory that a later turn of the loop will need.
"""
