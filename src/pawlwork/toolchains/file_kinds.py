"""Tells from a path whether it is a test, or configures a test runner or a linter."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath

from pawlwork.toolchains.discovery import all_languages, all_profiles, all_runners, any_of
from pawlwork.toolchains.globs import match_globs

_TEST_FOLDER = r"(^|/)(tests?|__(tests|snapshots|mocks|fixtures)__|test[-_]?data|\w+[-_]test(case)?s|e2e)/"
SNAPSHOT_FILE = r"\.(snap|golden|ambr|[cm]?[jt]sx?\.snapshot)$|(^|/)(__snapshots__|tap-snapshots)/"
# Maven and Gradle ship all that is below these folders, even a package that is named `test`.
_PRODUCT_FOLDER = re.compile(r"(^|/)src/main/(java|kotlin|groovy|scala|resources|webapp)/")
# Many linters skip the files that these name.
_IGNORE_FILE = r"(^|/)\.(git)?ignore$"


def is_test_path(path: str) -> bool:
    return bool(_test_pattern().search(path)) and not _PRODUCT_FOLDER.search(path)


def is_listed_by_a_manifest(test_file: str) -> bool:
    for language in all_languages():
        is_its_file = test_file.endswith(tuple(language.sources)) or match_globs([test_file], language.manifests)
        if language.lists_its_tests and is_its_file:
            return True
    return False


def is_runner_config(path: str, commands: Sequence[str]) -> bool:
    """A Makefile and the like count only if one of the commands calls their tool."""
    if _runner_config_pattern().search(path):
        return True
    for runner in all_runners():
        tasks = runner.task_files
        if tasks and re.search(tasks.paths, path) and re.search(rf"\b(?:{tasks.program})\b", " ".join(commands)):
            return True
    return False


def is_linter_config(path: str) -> bool:
    return bool(_linter_config_pattern().search(path))


def is_borrowed_lock_file(path: str) -> bool:
    """Whether it is the lock file of a language whose packages can be borrowed from the user's checkout."""
    name = PurePosixPath(path).name
    return any(name in language.borrowed_lock_files for language in all_languages())


def fixture_files(test_file: str) -> list[str]:
    """The paths that a runner would load along with this test file. They need not exist."""
    paths: list[str] = []
    for runner in all_runners():
        if runner.fixture_files:
            paths += runner.fixture_files(test_file)
    return paths


@cache
def _test_pattern() -> re.Pattern[str]:
    test_files = [language.test_files for language in all_languages()]
    return any_of([_TEST_FOLDER, SNAPSHOT_FILE, *test_files])


@cache
def _runner_config_pattern() -> re.Pattern[str]:
    return any_of(profile.config_files for profile in all_profiles())


@cache
def _linter_config_pattern() -> re.Pattern[str]:
    linter_files = [language.linter_files for language in all_languages()]
    return any_of([_IGNORE_FILE, *linter_files])


@cache
def source_globs() -> list[str]:
    suffixes: set[str] = set()
    for language in all_languages():
        suffixes.update(language.sources)
    return [f"*{suffix}" for suffix in sorted(suffixes)]
