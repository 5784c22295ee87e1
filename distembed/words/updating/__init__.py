"""The stages of `update`, which adds words to a model and moves none of its vectors.

The model's last full build is its *fit*. A new word is counted against the fit's contexts, and
then goes the way of the fit's own rare words.
"""
