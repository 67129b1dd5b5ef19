"""Git trees, and the sandboxed processes that run in them. This package is the trust boundary to the host.

Start with `shell.py`, which runs a command in a tree, and then `trees/tree.py`. Imports point down this list:
`shell.py`, `host_access.py`, `trees/` and `apply/`, `git/`, `process/`, `sandbox/`.
"""
