"""Asks the runners behind a check for single results, and reads a check's output. Start at `collector.py`.

What is particular to one runner lies in its profile, in `pawlwork.toolchains.runners`.
"""
