# Build the manual with `mkdocs build -f .mkdocs.yml`, or read it with `mkdocs serve -f .mkdocs.yml`.
site_name: distembed
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

extra_css: [site.css]

theme:
  name: material
  font: false # Or every page would fetch its fonts from another host.
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 4

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # One entry may describe several parameters, and `**options` stands for many.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_", "!^searcher$", "!^internal$"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/word-vectors.md
      - guides/search.md
      - guides/sentence-vectors.md
      - guides/items.md
      - guides/change.md
      - guides/synonyms.md
      - guides/updating.md
      - guides/rebuilds.md
      - guides/clusters.md
      - guides/deploying.md
      - guides/from-gensim.md
  - Methods:
      - methods/centred-similarity.md
      - methods/rce.md
      - methods/pooling.md
      - methods/search.md
      - methods/change.md
      - benchmarks.md
      - scaling.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/corpora.md
      - reference/tokeniser.md
      - reference/other-files.md
      - reference/exports.md
      - reference/limits.md
      - reference/storage.md
      - reference/glossary.md
      - changelog.md
      - architecture.md
