"""Computes the geometry of graphs and charts, which the templates turn into SVG. Read `graph.py` first.

Labels stay plain text all the way, so the templates escape them like any other value.
"""
