"""Git on the host. It never runs a hook, a filter or a monitor that an agent's tree defines.

Start with `command.py`, and then `repository.py`. The only git commands that do not run through them are the two
read-only queries of `engine/checkouts.py`, a layer below.
"""
