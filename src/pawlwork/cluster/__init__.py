"""Runs on workers, through Temporal. Temporal only decides which run advances next; all state stays in the journal.

Start at `workflows.py`, which Temporal runs, and `activity.py`, which advances a run by one phase. `submission.py`
and `control.py` are the side of the user's machine.
"""
