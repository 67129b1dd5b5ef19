"""Everything before the first round: preparing the run, and proposing and approving a plan. Start at `phases.py`."""
