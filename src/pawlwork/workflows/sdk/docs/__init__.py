"""Checks an SDK's Markdown docs against the API description. Read `rules.py` first. `pages.py` parses a page."""
