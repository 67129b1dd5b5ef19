"""`pawl verify`."""

import asyncio
import json
import os
import sys
from argparse import Namespace
from pathlib import Path

from pawlwork.cli.flags import settings_in
from pawlwork.cli.progress import Steps
from pawlwork.cli.report import BAD_USAGE, DONE, NOT_DONE, WAITING
from pawlwork.engine.sealed_copy import sealed_copy
from pawlwork.errors import PawlError
from pawlwork.gate.report import TerminalLines, headline, verdict_lines, verdict_markdown
from pawlwork.gate.verdict import Verdict
from pawlwork.gate.verify import Verification
from pawlwork.home import state_folder
from pawlwork.redaction import Redactor
from pawlwork.text import printable
from pawlwork.workspace.git.repository import Repository

_COLOURS = {"good": "32", "bad": "31", "warning": "33", "detail": "2", "heading": "1"}


def verify(arguments: Namespace) -> int:
    if arguments.json and arguments.markdown:
        raise PawlError("--json and --markdown both print the verdict. Choose one.")
    verification = Verification(Repository.find(Path.cwd()), arguments.base, arguments.head)
    settings, progress = verification.load_settings(settings_in(arguments)), Steps()
    verdict = asyncio.run(progress.during(verification.judge(settings, state_folder(), progress.say, progress.working)))
    verdict = sealed_copy(verdict, Redactor.for_environment())
    if arguments.json:
        report = json.dumps(verdict.model_dump(), indent=2)
    else:
        report = printable(verdict_markdown(verdict)) if arguments.markdown else _for_a_terminal(verdict)
    print(report)
    if fault := _fault_of_the_machine(verdict):
        print(f"pawl: {fault}", file=sys.stderr)
        return BAD_USAGE
    return {"pass": DONE, "fail": NOT_DONE, "suspect": WAITING}[verdict.verdict]


def _fault_of_the_machine(verdict: Verdict) -> str | None:
    for check in verdict.checks if not verdict.tests.broken else []:
        if check.missing and not check.subject and (check.tolerated or check.kind == "hidden"):
            return check.missing_program_message
        if not check.passed and check.passed_on_base is False and not check.tests:
            return next((finding.message for finding in verdict.findings if finding.rule == "setup-failed"), None)
    return None


def _for_a_terminal(verdict: Verdict) -> str:
    logs: TerminalLines = [("detail", f"log: {check.log}") for check in verdict.blocking_checks]
    base = (verdict.base or "")[:12]
    lines: TerminalLines = [
        ("plain", ""),
        *verdict_lines(verdict),
        *logs,
        ("plain", ""),
        ("heading", f"{verdict.verdict.upper()}. {headline(verdict)}"),
        ("detail", f"tree {verdict.tree}, against {base}; sandbox: {verdict.sandbox}"),
    ]
    if any(finding.rule.startswith("test-") for finding in verdict.blocking_findings):
        lines.append(("plain", "If a test was meant to change, name its file with --allow-test-changes."))
    is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return "\n".join(
        f"\x1b[{_COLOURS[tone]}m{printable(text)}\x1b[0m" if is_coloured and tone in _COLOURS else printable(text)
        for tone, text in lines
    )
