"""`pawl watch`: takes work from a forge's issues, and answers there. Start at `watcher.py`.

A step may be cut off anywhere and made again. Its effect is in the journal or on the forge before it is noted as done.
"""
