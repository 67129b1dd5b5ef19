"""Editing for models that cannot call tools: which files to show them, and how to read edits from their replies.

Read `reply_parser.py` first.
"""
