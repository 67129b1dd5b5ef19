"""What a project says about how it is installed and tested: in its CI workflows, and in its task runners' files."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from pawlwork.toolchains.discovery import all_runners
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.profiles import DeclaredScript
from pawlwork.toolchains.tables import table_at
from pawlwork.workspace.git.tree_files import TreeFiles

_WORKFLOWS = [".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".forgejo/workflows/*.y*ml"]
_SCRIPT_PIPELINES = [".gitlab-ci.yml", ".travis.yml"]
_SCRIPT_KEYS = ("install", "before_script", "script")
# These jobs run a part of the tests, or other tests, for a purpose of their own.
_SIDE_JOB = re.compile(r"(?i)bench|codspeed|fuzz|docs|release|publish|deploy|downstream|nightly|windows|wheels")
_MAX_WORKFLOWS = 30
_MAX_WORKFLOW_BYTES = 200_000
_MAX_STEPS = 200  # YAML's aliases can make a short file stand for very many.


def declared_scripts(files: TreeFiles) -> list[DeclaredScript]:
    """Those of task runners come first, since they are meant for a developer's machine."""
    scripts: list[DeclaredScript] = []
    for runner in all_runners():
        if runner.declared_scripts:
            scripts += runner.declared_scripts(files)
    for path in match_globs(files.entries, [*_WORKFLOWS, *_SCRIPT_PIPELINES])[:_MAX_WORKFLOWS]:
        if not _SIDE_JOB.search(path):
            scripts += _jobs_in(path, files.text(path, _MAX_WORKFLOW_BYTES) or "")
    return scripts


@lru_cache(maxsize=2 * _MAX_WORKFLOWS)
def _jobs_in(path: str, text: str) -> list[DeclaredScript]:
    try:
        pipeline = yaml.load(text, yaml.BaseLoader)  # Every value stays a string.
    except (yaml.YAMLError, RecursionError):
        return []
    if path in _SCRIPT_PIPELINES:
        return list(_script_jobs(table_at(pipeline)))
    return list(_workflow_jobs(table_at(pipeline)))


def _workflow_jobs(workflow: dict[str, Any]) -> Iterator[DeclaredScript]:
    for name, job in table_at(workflow, "jobs").items():
        if _SIDE_JOB.search(name) or "working-directory" in table_at(job, "defaults", "run"):
            continue
        variables = table_at(workflow, "env") | table_at(job, "env")
        lines = []
        for step in _list_at(job, "steps"):
            command = table_at(step).get("run")
            if isinstance(command, str) and "working-directory" not in step:
                lines.append(command)
                variables |= table_at(step, "env")
        yield DeclaredScript("\n".join(lines), _only_text(variables))


def _script_jobs(pipeline: dict[str, Any]) -> Iterator[DeclaredScript]:
    """GitLab has a table for each job. Travis has one job, which is the file itself."""
    for name, job in {"": pipeline, **pipeline}.items():
        lines = []
        for key in _SCRIPT_KEYS:
            lines += [line for line in _list_at(job, key) if isinstance(line, str)]
        if lines and not _SIDE_JOB.search(name):
            variables = table_at(pipeline, "variables") | table_at(job, "variables")
            yield DeclaredScript("\n".join(lines), _only_text(variables))


def _list_at(table: Any, key: str) -> list[Any]:
    value = table_at(table).get(key, [])
    if isinstance(value, list):
        return value[:_MAX_STEPS]
    return [value]


def _only_text(variables: dict[str, Any]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if isinstance(value, str)}
