"""The workflows: tables of phases, with their prompts beside them. Start at `delivery/phases.py`.

`catalogue.py` lists the workflows that the engine can run.
"""
