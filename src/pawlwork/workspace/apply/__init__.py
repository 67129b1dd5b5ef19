"""Brings a run's change into the user's checkout, for `pawl apply`.

Start with `merge.py`, which works out the new files. `replacement.py` then swaps them in, all or none.
"""
