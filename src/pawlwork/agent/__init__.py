"""The tool-calling loop that every role uses. It knows nothing about files or git.

Read `loop.py` first. A `Role` (`role.py`) gives the loop its prompt and tools, and a `Conversation`
(`conversation.py`) holds what has happened so far.
"""
