"""The databases that can hold the journal: SQLite by default, and PostgreSQL for a cluster.

Read `database.py` first. `backends.py` chooses between the two.
"""
