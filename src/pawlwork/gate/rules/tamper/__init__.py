"""Reads the code that a change adds, for the cheats that running cannot see."""
