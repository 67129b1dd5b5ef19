"""A run's git objects and worktree, as seen from outside its phases. Start at `snapshot_sync.py`.

That module moves snapshots between a cluster's machines. The others read its diff, and remove its worktree and refs.
"""
