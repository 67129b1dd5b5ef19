"""One module for each kind of forge, with all that is particular to it. `gitea.py` is a good one to read first.

A module's name is its value for the `forge` setting, and its `FORGE` is its subclass of `Forge`. It needs no
entry anywhere else.
"""
