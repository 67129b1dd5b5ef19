"""Reads OpenAPI 2.0, 3.0 and 3.1 into one form, and makes sample values.

Read `description.py` first for the types, and then its `load_description`.
"""
