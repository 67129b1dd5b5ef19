"""Varies the inputs of the fixed tests, to see for which inputs the change matters. Start at `experiment.py`."""
