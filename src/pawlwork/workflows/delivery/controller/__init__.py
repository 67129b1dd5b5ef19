"""The rules that decide what follows a round: delivery, another round, or a question. Start at `next_step.py`.

They read the state and return outcomes and events. They call no model and run no command.
"""
