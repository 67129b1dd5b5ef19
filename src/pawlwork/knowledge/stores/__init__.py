"""Where an index is kept: in SQLite, OpenSearch or LanceDB. A store only writes documents and returns candidates.

Start with `store.py`, which has the protocol that each store implements, and then read `sqlite.py`, the default one.
`factory.py` opens a store by its URL, and `selection.py` decides which index a command means.
"""
