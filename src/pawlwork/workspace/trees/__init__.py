"""The folders in which agents edit and checks run, and what a sandbox sees of their git history.

Start with `tree.py`. `worktree.py` is the editor's tree, and `git_view.py` is the git folder inside the sandbox.
"""
