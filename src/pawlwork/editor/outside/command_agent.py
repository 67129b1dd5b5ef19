"""Runs any program as an agent. It reads a prompt on standard input, and its output is its answer."""

from typing import Any

from pawlwork.agent.events import Brief, ConversationEvent
from pawlwork.agent.role import AgentResult, Role
from pawlwork.editor.outside.answers import MAX_ANSWER_ATTEMPTS, MAX_BRIEF_CHARACTERS, no_answer_result, parse_answer
from pawlwork.editor.outside.events import CommandAgentFinished, opening_event
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.usage_limits import is_usage_limit, usage_limit_error
from pawlwork.engine.run import Run
from pawlwork.errors import ToolError
from pawlwork.text import one_line
from pawlwork.workspace.process.runner import CANNOT_START_EXIT_CODES, ProcessResult


class CommandAgent:
    def __init__(self, run: Run[Any], launcher: AgentLauncher) -> None:
        self.run = run
        self.name = launcher.preset.name
        self._launcher = launcher
        self._preset = launcher.preset

    async def perform(self, role: Role, conversation_name: str) -> AgentResult:
        brief = role.write_brief("agent", MAX_BRIEF_CHARACTERS)
        if role.must_submit:
            return await self._ask_for_answer(role, brief, conversation_name)
        # An editor that was interrupted may have changed files, so it is not run again in the same round.
        last_event = self._last_event(conversation_name)
        if last_event and not isinstance(last_event, CommandAgentFinished):
            return AgentResult("", fault="was interrupted", interrupted=True)
        finished = await self._run_unless_finished(role, brief, conversation_name)
        return await parse_answer(finished.output, finished.fault, role, brief)

    async def _ask_for_answer(self, role: Role, brief: Brief, conversation_name: str) -> AgentResult:
        """These roles only read, so an attempt that was interrupted is simply made again."""
        problem = ""
        next_brief = brief
        for attempt in range(MAX_ANSWER_ATTEMPTS):
            finished = await self._run_unless_finished(role, next_brief, f"{conversation_name}.{attempt}")
            try:
                return await parse_answer(finished.output, finished.fault, role, brief)
            except ToolError as error:
                problem = str(error)
            next_brief = brief.model_copy(update={"prompt": f"{brief.prompt}\n\nYour last answer failed: {problem}"})
        return no_answer_result(problem)

    async def _run_unless_finished(self, role: Role, brief: Brief, conversation_name: str) -> CommandAgentFinished:
        last_event = self._last_event(conversation_name)
        if isinstance(last_event, CommandAgentFinished) and last_event.launched:
            return last_event

        await self.run.read_inbox()
        opening = opening_event(conversation_name, role, self.name, brief, self.run.state.instructions)
        await self.run.record(opening)
        paragraphs = [opening.brief.system, opening.brief.prompt, self._preset.answering]
        prompt = "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"
        process = await self._launcher.run(role, prompt)

        reported_error = self._find_reported_error(process)
        blocker = self._find_blocker(process, reported_error)
        finished = CommandAgentFinished(
            conversation=conversation_name,
            output=process.output,
            fault=_describe_fault(process, reported_error),
            launched=blocker is None,
        )
        await self.run.record(finished)
        if blocker:
            raise blocker
        return finished

    def _last_event(self, conversation_name: str) -> ConversationEvent | None:
        for event in reversed(self.run.recorded(ConversationEvent)):
            if event.conversation == conversation_name:
                return event
        return None

    def _find_reported_error(self, process: ProcessResult) -> str:
        """Some agents print their error and still exit with 0."""
        if not self._preset.failure:
            return ""
        match = self._preset.failure.search(process.output)
        return match[0].strip() if match else ""

    def _find_blocker(self, process: ProcessResult, reported_error: str) -> Exception | None:
        """The error to raise if the agent could not work at all: it is missing, or its provider refuses it."""
        # With more output than the shell's one line, the agent did start, and a program that it ran is missing.
        has_only_shell_error = not process.output and process.stderr.count("\n") <= 1
        if process.exit_code in CANNOT_START_EXIT_CODES and has_only_shell_error:
            return self._preset.start_error(_describe_exit(process))
        final_output = reported_error or _final_output(process)
        has_failed = bool(reported_error) or not process.succeeded
        # Only the last line counts, since the agent's own work may print such words, as a test of a login does.
        account_error = self._preset.account_error(reported_error or _last_error_line(process))
        if account_error:
            return account_error
        if is_usage_limit(final_output, has_failed):
            return usage_limit_error(self.run, self.name, final_output)
        return None


def _last_error_line(process: ProcessResult) -> str:
    if process.succeeded:
        return ""
    return (process.stderr.strip() or process.output.strip()).rpartition("\n")[2]


def _final_output(process: ProcessResult) -> str:
    stderr = "" if process.succeeded else process.stderr[-500:]
    return f"{process.output[-1000:]}\n{stderr}".strip()


def _describe_fault(process: ProcessResult, reported_error: str) -> str | None:
    if not process.succeeded:
        return f"failed ({_describe_exit(process)})"
    if reported_error:
        return f"failed ({one_line(reported_error, 300)})"
    return None


def _describe_exit(process: ProcessResult) -> str:
    if not process.stderr.strip():
        return process.exit_description
    return f"{process.exit_description}: {one_line(process.stderr[-300:], 300)}"
