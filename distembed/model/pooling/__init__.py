"""Pooling: how a sentence's word vectors become one.

`pooler.py` tokenises text and looks up its words. A pooling gets the result as `Sentences`, from
`batch.py`. The poolings are in `averages.py`, `hybrid.py` and `distembed/rce/pooling.py`.
None of them calls a compiled kernel, so that a process that serves queries never waits for one.

To add a pooling:

1. Write a function from `Sentences` to a float32 array with a row for each sentence. `mean` in
   `averages.py` is the shortest example. A row must not depend on the other sentences, and should
   be zero for a sentence without a known word. The caller scales the rows to unit length.
2. Add a line for it to `POOLINGS` in `distembed/config/extensions.py`.

`Model.embed` and every `--pooling` flag then take its name. If it needs an option, declare that in
`PoolingOptions` and `PoolingKeywords`, and read it from `sentences.options`.
"""
