"""What the models are given: the facts for their prompts, and what they can look up. Start at `prompt_context.py`."""
