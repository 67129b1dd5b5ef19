"""Reads files and web pages into titles, Markdown and metadata.

Start with `formats.py`, which has a reader for each kind of file. `inputs.py` lists a folder, and `site.py` a web site.
"""
