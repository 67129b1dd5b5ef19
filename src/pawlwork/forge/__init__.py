"""Pull requests, CI and issues on the service that hosts a repository. It knows nothing of git or of runs.

Start with `base.py`, which is the interface. `providers/` has one module for each kind of forge, and
`connection.py` picks the one that fits a host.
"""
