"""Runs a third-party coding agent in place of the built-in loop, either as a command or over ACP.

Read `presets.py` for how an agent is described, then `command_agent.py`, which is the simpler of the two kinds.
"""
