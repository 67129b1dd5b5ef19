"""The progress file, which is the editor's memory between rounds. Start at `todos.py`."""
