"""What a change does to source, tests and settings, and the hybrid trees that undo parts of it.

Start at `change.py`, and then read `hybrid_trees.py`.
"""
