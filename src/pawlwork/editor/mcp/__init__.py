"""Gives the built-in agent the tools of the MCP servers that the user names. Start at `tools.py`."""
