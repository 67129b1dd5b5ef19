"""What an agent can do to a tree: the built-in tools, and third-party agents."""
