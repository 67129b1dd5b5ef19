"""The settings, with one module for each part of Pawlwork that owns some. `../settings.py` joins them.

The string below a field is its row in docs/settings.md. It may begin with "Default: ...", which then replaces the
default value in that row. A group is only a base class, so `defer_build` saves building its validator at start-up.
"""
