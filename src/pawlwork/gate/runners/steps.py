"""Follows a compound check, such as `lint && vitest`, step by step, also through the package scripts that it calls.

Each step is made to print its exit status. npm, pnpm and Yarn 1 get those scripts through their `script-shell` setting.
"""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from pawlwork.gate.check import Step, StepStatus
from pawlwork.toolchains import commands
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import simple_commands, split_chain

_STATUS_LINE = re.compile(r"pawl: step (\d{1,3}) ended with status (\d{1,3})$", re.M)
_WHOLE_STATUS_LINE = re.compile(rf"\n?{_STATUS_LINE.pattern}", re.M)
_MAX_DEPTH = 5
_MAX_STEPS = 50
_MAY_BUILD = re.compile(r"\btsc\b(?!.*--noEmit)")
_OWN_SHELL_SETTING = re.compile(r"script-?shell|shell-?emulator", re.I)


@dataclass
class _Script:
    """A command or a package script. Each of its parts is a step, a call of other scripts, or a `cd` and the like."""

    parts: list[str]
    step_numbers: dict[str, int] = field(default_factory=dict)  # By the part.


class StepPlan:
    def __init__(self, command: str, files: TreeFiles, to_go_past: Collection[str] | None, skips_linters: bool) -> None:
        """The check goes on after a failed linter or runner that is in `to_go_past`. None stands for all of them."""
        self._to_go_past = to_go_past
        self._skips_linters = skips_linters
        self._command = command
        self._files = files
        self._steps: list[str] = []
        self._linters: set[str] = set()
        self._scripted_runners: set[str] = set()  # The user cannot give these a check of their own.
        self._scripts: dict[str, _Script] = {}  # By their text.
        self._add_script(command, "", is_linting=False, depth=0)
        self.is_compound = 1 < len(self._steps) <= _MAX_STEPS

    def _add_script(self, text: str, folder: str, is_linting: bool, depth: int) -> None:
        if text in self._scripts:
            return
        script = _Script(split_chain(text))
        self._scripts[text] = script
        for part in script.parts:
            part_commands = simple_commands(part)
            if part.startswith("cd "):
                folder += commands.start_folders(part)[0]
            if not commands.checking_steps(part):
                continue
            called = []
            if len(part_commands) == 1 and depth < _MAX_DEPTH:
                called = commands.called_scripts(part_commands[0], folder, self._files)
            lints = is_linting or commands.is_only_a_linter(part)
            for called_text in called:
                self._add_script(called_text, folder, lints, depth + 1)
            if not called:
                self._steps.append(part)
                script.step_numbers[part] = len(self._steps)
                if lints and not commands.names_a_runner(part):
                    self._linters.add(part)
                elif depth and commands.names_a_runner(part):
                    self._scripted_runners.add(part)

    # Running

    def wrap_command(self) -> str:
        if not self.is_compound:
            return self._command
        return self._with_status_lines(self._command)

    def shell_variables(self, folder: Path) -> dict[str, str]:
        """Writes the shell for package scripts into `folder`, and returns the variables that choose it."""
        if not self.is_compound or len(self._scripts) == 1 or self._has_its_own_shell():
            return {}
        lines = ["#!/bin/sh", 'case "$2" in']
        for text in self._scripts:
            replacement = shlex.quote(self._with_status_lines(text))
            lines.append(f"{shlex.quote(text)}) exec /bin/sh -c {replacement} ;;")
        lines += ["esac", 'exec /bin/sh "$@"']
        shell = folder / "script-shell"
        shell.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace")
        shell.chmod(0o755)
        return {"npm_config_script_shell": str(shell), "pnpm_config_script_shell": str(shell)}

    def _with_status_lines(self, text: str) -> str:
        script = self._scripts[text]
        parts = []
        for part in script.parts:
            if part not in script.step_numbers:
                parts.append(part)
                continue
            if self._skips_linters and part in self._linters and not _MAY_BUILD.search(part):
                parts.append("true")
                continue
            may_go_on = part in self._linters or part in self._scripted_runners
            goes_on = may_go_on and (self._to_go_past is None or part in self._to_go_past)
            ending = "true" if goes_on else '(exit "$pawl_status")'
            report = f'printf "\\npawl: step {script.step_numbers[part]} ended with status %s\\n" "$pawl_status" >&2'
            parts.append(f"{{ {part}\npawl_status=$?; {report}; {ending}; }}")
        return " && ".join(parts)

    def _has_its_own_shell(self) -> bool:
        return any(
            _OWN_SHELL_SETTING.search(self._files.text(path) or "") for path in (".npmrc", "pnpm-workspace.yaml")
        )

    # Reading

    def failure_status(self, output: str) -> int:
        """The status of a step that failed, even if the check went on. It is 0 if none did."""
        return max(self._exit_statuses(output).values(), default=0)

    def read_steps(self, output: str, succeeded: bool) -> list[Step]:
        """Empty if no step has printed its status, as with a package manager that has a shell of its own."""
        statuses = self._exit_statuses(output)
        if not statuses:
            return []
        last = max(statuses)
        has_stopped = bool(statuses[last])
        steps = []
        for number, command in enumerate(self._steps, 1):
            status: StepStatus
            if number in statuses:
                status = "failed" if statuses[number] else "passed"
            elif number < last or succeeded:
                continue  # This manager does not run it, as some do not run a `pretest` script.
            elif has_stopped:
                status = "not run"
            else:
                status = "failed"  # It ended the whole script, or was stopped.
                has_stopped = True
            steps.append(Step(command=command, status=status, is_linter=command in self._linters))
        return steps

    def steps_if_a_linter_failed(self) -> list[Step]:
        """For a check that printed a linter's findings, no status and no test result."""
        linters = []
        for command in self._steps:
            if command not in self._linters:
                break
            linters.append(command)
        if not self.is_compound or not linters:
            return []
        others = [Step(command=command, status="not run") for command in self._steps[len(linters) :]]
        return [Step(command=" && ".join(linters), status="failed", is_linter=True), *others]

    def _exit_statuses(self, output: str) -> dict[int, int]:
        """The worst counts, since code under test can print such a line too."""
        statuses: dict[int, int] = {}
        for number, status in _STATUS_LINE.findall(output) if self.is_compound else []:
            if 1 <= int(number) <= len(self._steps):
                statuses[int(number)] = max(int(status), statuses.get(int(number), 0))
        return statuses


def without_status_lines(output: str) -> str:
    return _WHOLE_STATUS_LINE.sub("", output)
