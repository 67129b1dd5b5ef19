"""Pawlwork: the loop around a coding agent that moves forward only on evidence."""

__version__ = "0.1.0"
