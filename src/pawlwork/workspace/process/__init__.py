"""Runs processes within limits on time, output, memory and the number of processes.

Start with `runner.py`, which runs a sandboxed command. `host_command.py` runs a user's command outside the sandbox.
"""
