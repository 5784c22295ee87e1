"""The reading side of an index: what it stores, and how a query is answered from that.

`segments.py` and `catalogue.py` describe the stored documents. `term_scores.py` and `encoder.py`
each compare a query with every passage, and `searcher.py` joins the two. None of these loads a
scheduler or a compiler. `sentences/index.py` makes an index.
"""
