"""Loads the modules in `providers/`."""

from functools import cache
from importlib import import_module

from pawlwork.config.forge_names import forge_names
from pawlwork.forge.base import Forge


@cache
def forge_classes() -> dict[str, type[Forge]]:
    """The class for each kind of forge, by its name, in alphabetical order."""
    return {name: import_module(f"pawlwork.forge.providers.{name}").FORGE for name in forge_names()}
