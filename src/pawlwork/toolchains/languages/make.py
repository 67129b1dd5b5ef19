"""A project in any language that has a Makefile. It is used only when no other language has a check."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(name="make", order=900, files=["Makefile"], is_fallback=True)
