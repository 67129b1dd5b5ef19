"""Graphs and charts as geometry, which the templates turn into SVG."""
