"""Ruby projects. No check is detected. The profile is here so that a change to one is not taken as checked."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(
    name="ruby",
    order=80,
    markers=["Gemfile"],
    sources=[".rb"],
    test_files=r"[._-](test|spec)\.rb$",
)
