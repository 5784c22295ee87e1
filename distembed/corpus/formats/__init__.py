"""The formats of corpus files, and telling them apart.

Start at `layout`, which says what a format must do. To add one, subclass a class from there and
list it in `READERS`, in `distembed.config.extensions`.
"""
