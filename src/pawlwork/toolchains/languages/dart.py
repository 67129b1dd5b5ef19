"""Dart projects. No check is detected. The profile is here so that a change to one is not taken as checked."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(
    name="dart",
    order=120,
    markers=["pubspec.yaml"],
    sources=[".dart"],
)
