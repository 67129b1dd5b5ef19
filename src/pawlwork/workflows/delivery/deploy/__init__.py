"""Deploying a delivered tree, verifying it and tearing it down. Start at `deployment.py`."""
