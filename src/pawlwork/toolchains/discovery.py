"""Finds the profiles in `languages/` and `runners/`. A new module there needs no entry anywhere else."""

import importlib
import pkgutil
import re
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from pawlwork.toolchains.profiles import LanguageProfile, RunnerProfile, ToolchainProfile

ProfileT = TypeVar("ProfileT", bound=ToolchainProfile)
_NEVER_MATCHES = "(?!)"


@cache
def all_languages() -> list[LanguageProfile]:
    return _load_profiles("pawlwork.toolchains.languages", LanguageProfile)


@cache
def all_runners() -> list[RunnerProfile]:
    return _load_profiles("pawlwork.toolchains.runners", RunnerProfile)


def all_profiles() -> list[ToolchainProfile]:
    return [*all_languages(), *all_runners()]


def language_named(name: str) -> LanguageProfile:
    return next(language for language in all_languages() if language.name == name)


def any_of(patterns: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    """Join the patterns of several profiles into one. An empty pattern is a field that was not set."""
    alternatives = [f"(?:{pattern})" for pattern in patterns if pattern]
    return re.compile("|".join(alternatives) or _NEVER_MATCHES, flags)


def _load_profiles(package_name: str, kind: type[ProfileT]) -> list[ProfileT]:
    package = importlib.import_module(package_name)
    profiles = []
    for module in pkgutil.iter_modules(package.__path__, f"{package_name}."):
        profile = getattr(importlib.import_module(module.name), "PROFILE", None)
        if not isinstance(profile, kind):
            raise TypeError(f"{module.name} must define PROFILE as a {kind.__name__}")
        profiles.append(profile)
    return sorted(profiles, key=lambda profile: (profile.order, profile.name))
