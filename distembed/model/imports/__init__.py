"""Reading other tools' vectors, for `import_vectors`.

`foreign_vectors.py` opens any source. `vector_files.py` tells a file's format from its content.
`vector_tables.py` reads matrices and Parquet tables, and `text_layout.py` finds the
columns of words and of numbers in text.
"""
