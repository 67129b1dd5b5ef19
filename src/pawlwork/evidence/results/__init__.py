"""Reads single tests and linters' findings out of a check, whatever script stands in front of its runner."""
