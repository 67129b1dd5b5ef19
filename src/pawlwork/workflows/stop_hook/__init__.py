"""`pawl hook`: the gate at the end of a coding agent's turn. Start at `events.py`."""
