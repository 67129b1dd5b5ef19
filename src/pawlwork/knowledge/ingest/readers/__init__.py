"""Reads files and web pages into titles, Markdown and metadata.

Start with `formats.py`, which names each kind of file's reader. `inputs.py` lists a folder, and `site.py` a web site.
"""
