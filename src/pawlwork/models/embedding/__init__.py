"""Models that turn text into vectors, or score a passage against a question."""
