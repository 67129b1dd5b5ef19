"""Gives a tree the packages that its checks need. Start at `setup.py`.

What is particular to one language lies in its profile, in `pawlwork.toolchains.languages`.
"""
