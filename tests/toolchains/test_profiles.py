"""What must hold for every profile, so that a new one cannot disturb the others."""

import re
from pathlib import Path

import pytest

from pawlwork.toolchains import languages, runners
from pawlwork.toolchains.discovery import all_languages, all_profiles, all_runners
from pawlwork.toolchains.manifests import declared_in, differ_only_in_layout

PATTERN_FIELDS = """config_files managed_variables setup_errors error_line test_files linter_files crash command
    plain_command no_tests failed_test stopped_early"""


@pytest.mark.parametrize(("package", "profiles"), [(languages, all_languages()), (runners, all_runners())])
def test_each_module_is_one_profile_of_its_own_name(package, profiles):
    modules = [path.stem for path in Path(package.__file__).parent.iterdir() if not path.name.startswith("_")]
    assert sorted(profile.name for profile in profiles) == sorted(modules)


def test_each_runner_belongs_to_a_known_language_or_to_none():
    assert {runner.language for runner in all_runners()} <= {"", *(language.name for language in all_languages())}


@pytest.mark.parametrize("field", PATTERN_FIELDS.split())
def test_patterns_can_be_joined_and_none_matches_everything(field):
    patterns = [getattr(profile, field) for profile in all_profiles() if getattr(profile, field, "")]
    assert patterns
    assert not [pattern for pattern in patterns if re.search(f"(?:{pattern})", "")]


@pytest.mark.parametrize(
    ("after", "is_same"),
    [("<p>\n <b>2</b> <!-- Sorted. -->\n <a>1</a>\n</p>", True), ("<p><a>2</a><b>1</b></p>", False), ("<p>", False)],
)
def test_a_pom_may_be_sorted_but_its_values_may_not_change_places(after, is_same):
    assert differ_only_in_layout("pom.xml", "<p><a>1</a><b>2</b></p>", after) == is_same


def test_a_check_runs_with_turborepos_cache_and_strict_mode_off(project):
    project.write({"notes.txt": "A change."})
    result = project.pawl("verify", "--require=green", "--check", 'test "$TURBO_FORCE $TURBO_ENV_MODE" = "true loose"')
    assert [check["passed"] for check in result.json["checks"]] == [True]


def test_poetrys_older_table_of_development_packages_is_read():
    manifest = '[tool.poetry.dependencies]\npython = "^3.11"\n[tool.poetry.dev-dependencies]\npytest = "^8.0"\n'
    assert declared_in("pyproject.toml", manifest) == {"pytest": "^8.0"}
