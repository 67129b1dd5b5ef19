"""Drives an agent that speaks the Agent Client Protocol (ACP).

Read `agent.py` first. It starts the agent's process and decides what to tell it. `turn.py` follows one turn.
"""
