"""PHP projects. No check is detected. The profile is here so that a change to one is not taken as checked."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(
    name="php",
    order=90,
    markers=["composer.json"],
    sources=[".php"],
)
