"""Finds what changed between two API descriptions, and which changes break callers."""
