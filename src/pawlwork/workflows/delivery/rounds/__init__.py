"""The loop at the heart of a run: edit, judge, reflect, and keep the best tree. Start at `phases.py`."""
