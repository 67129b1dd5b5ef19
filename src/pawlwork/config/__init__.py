"""Settings: what they are and where they come from.

Start with `settings.py`, which joins the groups in `groups/` into one class. `loader.py` fills it from the files,
the environment variables and the flags.
"""
