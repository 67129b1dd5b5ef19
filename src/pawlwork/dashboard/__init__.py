"""The web dashboard of `pawl web`. Pages are rendered on the server from the journal, and buttons run `pawl` commands.

Read `app.py` first.
"""
