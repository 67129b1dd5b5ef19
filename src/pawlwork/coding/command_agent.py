"""`--agent cmd:COMMAND`: any program that takes a prompt on standard input, in place of the built-in loop."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from pawlwork.agent.events import Brief, ConversationEvent, Opened
from pawlwork.agent.instructions import instructed
from pawlwork.agent.role import Conclusion, Role
from pawlwork.agent.tool_use import tool_named
from pawlwork.coding.editing_tools import GiveUp
from pawlwork.errors import PawlError, ToolError
from pawlwork.models.messages import Reply, Text
from pawlwork.runs.events import Tone
from pawlwork.runs.run import Run
from pawlwork.text import one_line
from pawlwork.workspace.process import Finished

_BRIEF_CHARACTERS = 200_000
_ATTEMPTS = 3
_CANNOT_START = (126, 127)

# Runs the command for a role, with the prompt on its standard input.
Launcher = Callable[[str, str], Awaitable[Finished]]


class CommandFinished(ConversationEvent):
    tag = "command_agent.finished/1"
    output: str
    fault: str | None
    launched: bool = True

    def describe(self) -> list[tuple[Tone, str]]:
        lines: list[tuple[Tone, str]] = [("detail", f"  {one_line(line)}") for line in self.output.splitlines()[-3:]]
        return lines + ([("warning", f"  the agent {self.fault}")] if self.fault else [])


class CommandAgent:
    def __init__(self, run: Run[Any], command: str, launch: Launcher) -> None:
        self.run, self.name, self._launch = run, f"cmd:{one_line(command, 60)}", launch

    async def perform(self, role: Role, conversation: str) -> Conclusion:
        brief = role.brief("agent", _BRIEF_CHARACTERS)
        if role.must_conclude:
            return await self._answer(role, brief, conversation)
        opened, finished = self._recorded(conversation)
        if opened and not finished:
            return Conclusion("", fault="was interrupted", interrupted=True)
        if not finished or not finished.launched:
            finished = await self._run(role, brief, conversation)
        reason = re.search(r"^GIVE UP:\s*(\S.*)\s*\Z", finished.output, re.M)
        return Conclusion(finished.output, GiveUp(reason=reason[1]) if reason else None, finished.fault)

    async def _answer(self, role: Role, brief: Brief, conversation: str) -> Conclusion:
        """These roles only read, so a run that was interrupted can be made again."""
        problem, asked = "", brief
        for attempt in range(_ATTEMPTS):
            name = f"{conversation}.{attempt}"
            finished = self._recorded(name)[1]
            if not finished or not finished.launched:
                finished = await self._run(role, asked, name)
            try:
                if finished.fault or not role.read_text:
                    raise ToolError(f"the command {finished.fault}")
                (call,) = role.read_text(Reply(parts=[Text(text=finished.output)]), brief)
                tool = tool_named(role, call.name)
                await tool.use(arguments := tool.parse(call.arguments))
            except ToolError as error:
                problem = str(error)
                asked = brief.model_copy(update={"prompt": f"{brief.prompt}\n\nYour last answer failed: {error}"})
            else:
                return Conclusion(finished.output, arguments)
        return Conclusion(
            "", fault=f"gave {_ATTEMPTS} unusable answers in a row ({one_line(problem, 200).rstrip('.')})"
        )

    def _recorded(self, conversation: str) -> tuple[bool, CommandFinished | None]:
        events = [event for event in self.run.recorded(ConversationEvent) if event.conversation == conversation]
        return bool(events), events[-1] if events and isinstance(events[-1], CommandFinished) else None

    async def _run(self, role: Role, brief: Brief, conversation: str) -> CommandFinished:
        await self.run.read_inbox()
        brief = instructed(brief, told := self.run.state.instructions)
        opened = Opened(
            conversation=conversation, role=role.name, model=self.name, brief=brief, text_mode=False, heard=len(told)
        )
        await self.run.record(opened)
        done = await self._launch(role.name, f"{brief.system}\n\n{brief.prompt}\n".lstrip())
        # With more output than the shell's one line, it did start, and something that it ran is missing.
        missing = done.exit_code in _CANNOT_START and not done.output and done.errors.count("\n") <= 1
        cause = f"{done.ending}: {one_line(done.errors[-300:], 300)}" if done.errors.strip() else done.ending
        fault = None if done.succeeded else f"failed ({cause})"
        event = CommandFinished(conversation=conversation, output=done.output, fault=fault, launched=not missing)
        await self.run.record(event)
        if missing:
            raise PawlError(f"The agent cannot start ({cause}). Put it on PATH, commit it, or give its full path.")
        return event
