"""What follows a passed gate: the commit, the pull request, its CI and its comments. Start at `phases.py`."""
