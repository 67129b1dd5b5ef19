"""Swift packages. No check is detected. The profile is here so that a change to one is not taken as checked."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(
    name="swift",
    order=110,
    markers=["Package.swift"],
    sources=[".swift"],
)
