"""Sandboxes. Each wraps a command so that it can reach only what it is given.

Start with `base.py` for the interface, then `bubblewrap.py`. `selection.py` picks a sandbox, and `host_view.py`
decides what it shows of the host. `supervisor.py` and the `*_exec.py` files are scripts that import nothing of
Pawlwork.
"""
