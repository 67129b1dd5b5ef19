"""Delivers an operation in every language, with its docs: the delivery loop, on more kinds of evidence."""
