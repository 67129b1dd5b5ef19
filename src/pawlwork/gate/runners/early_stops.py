"""Tells whether a check's failure kept some of it from running. A new failure could be hiding there."""

import json
import re
from contextlib import suppress

from pawlwork.toolchains import commands
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_STOPPED = re.compile(r"stopping after \d+ failure|^panic: |^!+ Interrupted|\(signal: \d+|^\[INFO\] .* SKIPPED$", re.M)
_FAILED_RECIPE = re.compile(r"^make[^:\n]*: \*\*\* \[(\S+):(\d+): (\S+)\]", re.M)
_RULE = re.compile(r"^([\w./ -]+?) *::?(?!=)(.*)\n((?:\t.*\n?)*)", re.M)
_STOPS_ON_ERROR = re.compile(r"&&|\|\| *exit|\bset +-\w*e|errexit|sh +-\w*e")


def stopped_early(command: str, output: str, files: TreeFiles, ran_tests: bool) -> bool:
    if _STOPPED.search(output):
        return True
    goals = re.findall(r"Target ['`](\S+)' not remade", output)
    for makefile, line, target in _FAILED_RECIPE.findall(output):
        if _make_left_work(files.text(makefile) or "", int(line), target, goals):
            return True
    return any(_has_later_steps(script, ran_tests) for script in (command, *_scripts(command, files)))


def _make_left_work(makefile: str, line: int, failed: str, goals: list[str]) -> bool:
    """Make is told to keep going, so it leaves only the rest of a recipe, and the recipes that depend on it."""
    rest = re.match(r"(\t.*\n?)*", "".join(makefile.splitlines(keepends=True)[line:]))
    rules = {
        name: (needs.split(), recipe) for names, needs, recipe in _RULE.findall(makefile) for name in names.split()
    }

    def reached_from(targets: list[str]) -> list[str]:
        for target in targets:
            targets += [need for need in rules.get(target, ([], ""))[0] if need not in targets]
        return targets

    waiting = [name for name in reached_from(goals[:]) if name in rules and failed in reached_from([name])[1:]]
    recipes = [rest[0] if rest else "", *(rules[name][1] for name in waiting)]
    return any(commands.checking_steps(re.sub(r"(?m)^\t[@+-]*", "", recipe)) for recipe in recipes)


def _has_later_steps(script: str, ran_tests: bool) -> bool:
    """Unless its one run of tests comes last, and was reached."""
    steps = commands.checking_steps(re.sub(r"(?m)^\s*#.*", "", script)) if _STOPS_ON_ERROR.search(script) else []
    testing = [commands.runs_tests(" ".join(words)) for words in steps]
    return len(steps) > 1 and not (ran_tests and testing[-1] and not any(testing[:-1]))


def _scripts(command: str, files: TreeFiles) -> list[str]:
    """The text of the shell scripts and the npm scripts that the command calls."""
    found = []
    for words in simple_commands(command):
        for folder in commands.start_folders(command):
            paths = [f"{folder}{word.removeprefix('./')}" for word in words[:3]]
            texts = {path: files.text(path) or "" for path in paths}
            found += [text for path, text in texts.items() if commands.is_shell_script(path, text)]
            with suppress(ValueError, LookupError, TypeError):
                name = words[2 if words[1] == "run" else 1] if words[0] in ("npm", "pnpm", "yarn") else ""
                found.append(str(json.loads(files.text(f"{folder}package.json") or "")["scripts"][name]))
    return found
