"""The user's hands on a run's files: edits in its worktree, and `pawl apply`. Start at `manual_edits.py`.

Instructions and answers arrive through `service.py`, and `controller/decisions.py` acts on the answers.
"""
