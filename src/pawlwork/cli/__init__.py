"""The `pawl` command: parse, call, present."""
