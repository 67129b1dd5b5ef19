"""Gradle projects. No check is detected. The profile is here so that a change to one is not taken as checked."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(
    name="gradle",
    order=60,
    markers=["build.gradle", "build.gradle.kts"],
    sources=[".java", ".kt", ".groovy"],
)
