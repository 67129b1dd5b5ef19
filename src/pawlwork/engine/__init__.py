"""Runs: their events, journal, state and budget, and the engine that moves them between phases."""
