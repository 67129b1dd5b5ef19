"""Everything through which an agent reads and changes a worktree.

The built-in loop's tools are in `read_tools.py` and `edit_tools.py`; read those first. `text_mode` serves models
that cannot call tools, and `outside` runs third-party agents in place of the built-in loop.
"""
