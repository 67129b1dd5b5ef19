"""Fills an index: it reads files and sites, splits them into chunks, embeds the chunks and stores them.

Start with `indexer.py`, which decides what to add, update and remove. It reads through `readers/`, and writes through
`writer.py`. To index sources from outside this package, call `build_index` in `pawlwork.workflows.knowledge`.
"""
