"""The support agent. It answers customers from one index, and has no access to files or to a shell.

Start with `desk.py`, whose `Desk.ask` takes a question and records the turn, and then read `turn.py`, which runs the
agent loop and checks its draft. `server/` has the HTTP API and the chat widget.
"""
