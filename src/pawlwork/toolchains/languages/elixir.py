"""Elixir projects. No check is detected. The profile is here so that a change to one is not taken as checked."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(
    name="elixir",
    order=100,
    markers=["mix.exs"],
    sources=[".ex", ".exs"],
)
