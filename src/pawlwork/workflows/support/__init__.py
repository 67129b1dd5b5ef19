"""A support agent that answers from one index, and can reach nothing else on the machine."""
