"""Data sets and scores."""
