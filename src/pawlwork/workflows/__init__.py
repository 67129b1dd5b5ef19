"""Workflows: tables of phases, with their prompts beside them."""
