"""Reading other tools' vectors, for `import_vectors`.

`foreign_vectors.py` opens any source. `vector_files.py` tells a file's format from its content.
`vector_tables.py` reads the layouts that `export` writes, and `text_layout.py` guesses the layout
of any other text.
"""
