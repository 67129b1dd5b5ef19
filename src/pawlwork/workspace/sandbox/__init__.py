"""Sandboxes: each turns a command and what it may reach into a command that is held to that."""
