"""Git on the host. It never runs a hook, a filter or a monitor that an agent's tree defines.

Start with `command.py`, through which every git command runs, and then `repository.py`.
"""
