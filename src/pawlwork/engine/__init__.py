"""Runs workflows, and keeps the journal from which a run's state, budget and logs are read.

Read `workflow.py` for what a workflow is, then `engine.py` for how one runs. `run.py` has the only way to change a
run: recording events. `journal.py` stores those events, in a database from `storage`.
"""
