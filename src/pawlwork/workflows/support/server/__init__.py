"""The support agent's public API, and its chat page."""
