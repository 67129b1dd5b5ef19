"""A harness for each workflow attempts a case, scores it, and finds the cause of a failure. Read `base.py` first."""
