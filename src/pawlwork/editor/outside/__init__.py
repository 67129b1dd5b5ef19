"""Agents that people already use, in place of the built-in loop: over ACP, or as a command."""
