"""`pawl verify`."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    BAD_USAGE,
    DONE,
    NOT_DONE,
    WAITING,
    show_json,
    warn,
)
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.text import printable

if TYPE_CHECKING:
    from pawlwork.gate.report import TerminalLines
    from pawlwork.gate.verdict import Verdict

_EXIT_STATUSES = {"pass": DONE, "fail": NOT_DONE, "suspect": WAITING}
_ANSI_CODES = {"good": "32", "bad": "31", "warning": "33", "detail": "2", "heading": "1"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 pass, 1 fail, 3 suspect (a person must look), 2 bad usage or a missing program."
    parser.add_argument(
        "--base",
        metavar="REF",
        help="the base (default: the merge base with the default branch); REF... is the merge base with REF",
    )
    parser.add_argument(
        "--head", metavar="REF", help="what to judge (default: the working tree and its untracked files)"
    )
    parser.add_argument("--markdown", action="store_true", help="print the verdict as Markdown, for a pull request")
    parser.add_argument("--sarif", metavar="FILE", type=Path, help="also write the findings to this file, as SARIF 2.1")
    parser.add_argument("--review", action="store_true", help="also have a model read the diff; it can only object")
    flags.CHECKS.add_to(parser)
    flags.RUNNING_CHECKS.add_to(parser)
    flags.MODELS.only("--model", "--base-url", "--context-window").add_to(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.gate.report import environment_problem, verdict_markdown
    from pawlwork.gate.sarif import sarif_log

    if arguments.json and arguments.markdown:
        raise PawlError("--json and --markdown both print the verdict. Choose one.")
    if arguments.sarif and (arguments.sarif.is_dir() or not arguments.sarif.absolute().parent.is_dir()):
        raise PawlError(f"--sarif cannot write {arguments.sarif}. Name a file in a folder that exists.")
    verdict = _judge(arguments)
    if arguments.sarif:
        arguments.sarif.write_text(json.dumps(sarif_log(verdict), indent=2), encoding="utf-8")
    if arguments.json:
        show_json(verdict.model_dump())
    elif arguments.markdown:
        print(printable(verdict_markdown(verdict)))
    else:
        _print_in_colour(_terminal_lines(verdict))

    problem = environment_problem(verdict)
    if problem:
        warn(problem)
        return BAD_USAGE
    return _EXIT_STATUSES[verdict.verdict]


def _judge(arguments: Namespace) -> Verdict:
    """Returns the verdict with its secrets masked."""
    import asyncio

    from pawlwork.cli.step_log import StepLog
    from pawlwork.engine.sealed_copy import sealed_copy
    from pawlwork.gate.verify import Verification
    from pawlwork.redaction import Redactor
    from pawlwork.workspace.git.repository import Repository

    repository = Repository.find(Path.cwd())
    verification = Verification(repository, arguments.base, arguments.head)
    settings = verification.load_settings(flags.setting_flags(arguments))
    log = StepLog()
    reviewer = None
    if arguments.review:
        from pawlwork.workflows.delivery.review.verdict_review import VerdictReviewer

        reviewer = VerdictReviewer(settings)

    async def judge() -> Verdict:
        verdict = await verification.judge(settings, state_folder(), log.announce, log.on_output)
        return await reviewer.review(verdict, repository, log.announce) if reviewer else verdict

    verdict = asyncio.run(log.with_heartbeat(judge()))
    return sealed_copy(verdict, Redactor.for_environment())


def _terminal_lines(verdict: Verdict) -> TerminalLines:
    from pawlwork.gate.report import headline, verdict_lines

    lines: TerminalLines = [("plain", ""), *verdict_lines(verdict)]
    for check in verdict.blocking_checks:
        lines.append(("detail", f"log: {check.log}"))
    base = (verdict.base or "")[:12]
    lines.append(("plain", ""))
    lines.append(("heading", f"{verdict.verdict.upper()}. {headline(verdict)}"))
    lines.append(("detail", f"tree {verdict.tree}, against {base}; sandbox: {verdict.sandbox}"))
    if any(finding.definition.is_about_one_test for finding in verdict.objections):
        lines.append(("plain", "If a test was meant to change, name its file with --allow-test-changes."))
    return lines


def _print_in_colour(lines: TerminalLines) -> None:
    use_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for tone, text in lines:
        if use_colour and tone in _ANSI_CODES:
            print(f"\x1b[{_ANSI_CODES[tone]}m{printable(text)}\x1b[0m")
        else:
            print(printable(text))


COMMAND = Command(
    name="verify",
    summary="judge a change against its base; it needs no model",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.DELIVER,
    position=3,
)
