"""make. Results come from the runners that its recipes start.

It is told to keep going, so that one target's old failure does not hide the next one's.
"""

import re
from typing import NamedTuple

from pawlwork.toolchains.commands import arguments_of, checking_steps
from pawlwork.toolchains.profiles import CommandRule, DeclaredScript, RunnerProfile, TaskFiles, TaskScript
from pawlwork.workspace.git.tree_files import TreeFiles

_FILES = ("GNUmakefile", "makefile", "Makefile")
_FAILED_RECIPE = re.compile(r"^make[^:\n]*: \*\*\* \[(\S+):(\d+): (\S+)\]", re.M)
_UNFINISHED_GOAL = re.compile(r"Target ['`](\S+)' not remade")
_CONTINUATION = re.compile(r"\\\n[ \t]*")
_RULE = re.compile(r"^([\w./ -]+?) *::?(?!=)(.*)\n((?:\t.*\n?)*)", re.M)
_RECIPE_PREFIX = re.compile(r"^\t[@+-]*", re.M)


class _MakeRule(NamedTuple):
    prerequisites: list[str]
    recipe: str


def _left_work_undone(output: str, files: TreeFiles) -> bool:
    """Since make keeps going, it skips only the rest of a failed recipe, and the recipes that depend on that one."""
    goals = _UNFINISHED_GOAL.findall(output)
    for path, line, failed_target in _FAILED_RECIPE.findall(output):
        makefile = files.text(path) or ""
        skipped = [_rest_of_recipe(makefile, int(line)), *_dependent_recipes(makefile, failed_target, goals)]
        if any(checking_steps(_RECIPE_PREFIX.sub("", recipe)) for recipe in skipped):
            return True
    return False


def _rest_of_recipe(makefile: str, line: int) -> str:
    following = "".join(makefile.splitlines(keepends=True)[line:])
    rest = re.match(r"(\t.*\n?)+", following)
    return rest[0] if rest else ""


def _read_rules(makefile: str) -> dict[str, _MakeRule]:
    """Several rules for one target add up."""
    rules: dict[str, _MakeRule] = {}
    for targets, prerequisites, recipe in _RULE.findall(makefile):
        for target in targets.split():
            earlier = rules.get(target, _MakeRule([], ""))
            rules[target] = _MakeRule(earlier.prerequisites + prerequisites.split(), earlier.recipe + recipe)
    return rules


def _dependent_recipes(makefile: str, failed_target: str, goals: list[str]) -> list[str]:
    rules = _read_rules(makefile)
    recipes = []
    for target in _with_prerequisites(goals, rules):
        if target in rules and target != failed_target and failed_target in _with_prerequisites([target], rules):
            recipes.append(rules[target].recipe)
    return recipes


def _with_prerequisites(targets: list[str], rules: dict[str, _MakeRule]) -> set[str]:
    reached = set()
    pending = list(targets)
    while pending:
        target = pending.pop()
        if target not in reached and target in rules:
            pending += rules[target].prerequisites
        reached.add(target)
    return reached


def _task_scripts(script: str, folder: str, files: TreeFiles) -> list[TaskScript]:
    scripts = []
    for arguments in arguments_of("make|MAKE", script):
        for name in _FILES:
            makefile = files.text(folder + name)
            if makefile:
                scripts.append(TaskScript(_part_used_by(arguments, makefile), folder))
    return scripts


def _part_used_by(arguments: list[str], makefile: str) -> str:
    """The Makefile without the rules that these arguments do not lead to. If that is unclear, all of it."""
    makefile = _CONTINUATION.sub(" ", makefile)
    rules = _read_rules(makefile)
    goals = [word for word in arguments if word in rules]
    targets = _with_prerequisites(goals, rules)
    if not goals or any("$" in target for target in targets):
        return makefile
    recipes = [rules[target].recipe for target in sorted(targets) if target in rules]
    variables = re.sub(r"(?m)^#.*", "", _RULE.sub("", makefile))
    return "\n".join([variables, *sorted(targets), *recipes])


def _declared_scripts(files: TreeFiles) -> list[DeclaredScript]:
    scripts = []
    for targets, _, recipe in _RULE.findall(files.text("Makefile") or ""):
        if {"test", "tests"} & set(targets.split()):
            scripts.append(DeclaredScript(_RECIPE_PREFIX.sub("", recipe)))
    return scripts


PROFILE = RunnerProfile(
    name="make",
    order=140,
    language="make",
    checks=[
        CommandRule("make test", files=["Makefile"], containing=r"(?m)^test\s*:"),
        CommandRule("make check", files=["Makefile"], containing=r"(?m)^check\s*:"),
    ],
    command=r"\bmake test\b",
    task_files=TaskFiles(program="make", paths=r"(^|/)((GNUm|M|m)akefile|[^/]+\.mk)$"),
    variables=lambda request: {"MAKEFLAGS": "k"},
    managed_variables="MAKEFLAGS",
    left_work_undone=_left_work_undone,
    task_scripts=_task_scripts,
    declared_scripts=_declared_scripts,
)
