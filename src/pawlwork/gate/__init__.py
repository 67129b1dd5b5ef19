"""Checks, run by Pawlwork itself on an exact tree, and the verdict that they add up to."""
