"""The support agent's public HTTP API, and the chat page and widget in `widget/`. Start with `api.py`."""
