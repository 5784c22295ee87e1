"""How `diff` measures change.

`evidence.py` runs the steps. `text.py` or `counts.py` finds each word's mean context in the one
`space.py`, with its sampling noise, and `judgement.py` weighs the two sides. `vectors.py` is for
models that have neither text nor counts.
"""
