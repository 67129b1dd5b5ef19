"""The agent loop: ask the model, make its calls, tell it the results. Every step is recorded first."""

from functools import partial
from typing import Any

from pawlwork.agent import context_window as window
from pawlwork.agent import text_mode
from pawlwork.agent.conversation import Conversation
from pawlwork.agent.events import ConversationOpened, HistoryCompacted, InstructionsSent, ModelReplied
from pawlwork.agent.instructions import instructed
from pawlwork.agent.model_call import call_model, learn, traits_of
from pawlwork.agent.role import AgentResult, Role
from pawlwork.agent.stalls import stream
from pawlwork.agent.stalls.rules import Stall
from pawlwork.agent.tool_use import submission, use_tool
from pawlwork.engine.events import NoteAdded
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError
from pawlwork.models.messages import BYTES_PER_TOKEN, ModelRequest
from pawlwork.models.model import ContextWindowExceeded, Model, ModelError, ReplyLimitExceeded, ToolsUnsupported
from pawlwork.templates import render

_LONGEST_REPLY = 16_384
_SHORTEST_REPLY_LIMIT = 1024
_UNUSABLE_ANSWERS = 3
_FAILED_STEPS = 15  # Where the stall rules are off.
RETRY_TEMPERATURE = 0.8


class BuiltinAgent:
    def __init__(self, run: Run[Any], model: Model) -> None:
        self.run, self.model, self.name = run, model, str(model.spec)

    @property
    def uses_tools(self) -> bool:
        return self.model.has_tools and not traits_of(self.run, self.model).refuses_tools

    @property
    def _window(self) -> int:
        return min(self.model.context_window, traits_of(self.run, self.model).context_window or 10**9)

    async def perform(self, role: Role, conversation: str) -> AgentResult:
        talk = Conversation(self.run, role, conversation)
        steps = len(talk.turns)
        while True:
            for call in talk.unanswered_calls():
                await use_tool(talk, role, call)
            if role.after_step and len(talk.turns) > steps:
                await role.after_step(talk.turns[-1])
            steps = len(talk.turns)
            await self.run.read_inbox()
            if conclusion := _conclusion(talk, role):
                return conclusion
            if remedy := talk.police.remedy():
                await talk.record(remedy)
                continue
            try:
                write_request = partial(self._request, talk, role)
                reply, settlement = await call_model(self.run, self.model, write_request, role)
            except stream.RepetitionError as loop:
                talk.police.stall = Stall(stream.RULE, str(loop), [])
                continue
            except (ToolsUnsupported, ContextWindowExceeded, ReplyLimitExceeded) as refusal:
                await self._adapt(refusal, await self._request(talk, role))
                continue
            assert talk.opened
            reply, remark = text_mode.interpret(reply, role, talk.opened)
            if _must_answer_now(talk, role):
                reply = text_mode.without_calls(reply)
            reply = text_mode.with_unique_ids(reply, talk.turns)
            await talk.record(*settlement, ModelReplied(conversation=talk.name, reply=reply, remark=remark))

    async def _open(self, talk: Conversation, role: Role) -> ConversationOpened:
        """The opening. It is written anew if the model turned out not to be what it was written for."""
        opened, in_text, told = talk.opened, not self.uses_tools, self.run.state.instructions
        if opened and opened.text_mode == in_text and talk.turns:
            return opened
        if in_text and role.before_text_mode:
            await role.before_text_mode()
        brief = instructed(role.write_brief("text" if in_text else "tools", self._window * BYTES_PER_TOKEN // 2), told)
        if not opened or (opened.text_mode, opened.brief) != (in_text, brief):
            event = ConversationOpened(
                conversation=talk.name, role=role.name, model=self.name, brief=brief, text_mode=in_text, heard=len(told)
            )
            await talk.record(event)
        assert talk.opened
        return talk.opened

    async def _request(self, talk: Conversation, role: Role) -> ModelRequest:
        opened = await self._open(talk, role)
        if talk.has_unheard:
            await talk.record(
                InstructionsSent(conversation=talk.name, role=role.name, count=len(self.run.state.instructions))
            )
        brief, notes = opened.brief, "".join(note for notes in talk.notes.values() for note in notes)
        tools = [] if opened.text_mode else [tool.spec for tool in role.tools]
        reply_tokens = min(traits_of(self.run, self.model).longest_reply or _LONGEST_REPLY, self._window // 4)
        never_shortened = ModelRequest(brief.system, brief.prompt + notes, tools=tools, history=brief.history)
        room = self._window - reply_tokens - never_shortened.tokens
        if room <= 0:
            raise PawlError(
                f"The {role.name}'s instructions alone overflow the {self._window:,}-token window of {self.name}. "
                "Shorten the prompt, or resume with a larger window."
            )
        before = talk.folding.folded, talk.folding.dropped
        folded, dropped = window.fold_to_fit(talk.turns, *before, room)
        if (folded, dropped) != before:
            await talk.record(HistoryCompacted(conversation=talk.name, folded=folded, dropped=dropped))
        turns = window.visible_turns(talk.turns, folded, dropped, room)
        if opened.text_mode:
            turns = [text_mode.as_plain_text(turn) for turn in turns]
        prompt, turns = window.with_notes(brief.prompt, turns, dropped, talk.pruned, talk.notes)
        # An answer that was of no use would come again without some randomness.
        temperature = max(brief.temperature, RETRY_TEMPERATURE if talk.useless_turns() or talk.is_overtaken else 0)
        hints = brief.reply_tokens, temperature, brief.pattern
        if _must_answer_now(talk, role) and not opened.text_mode:
            # Some providers ignore `tool_choice`, and others refuse earlier calls in a request that has no tools.
            prompt, turns, tools = render(__package__, "last_step", prompt=prompt, turns=turns), [], []
        return ModelRequest(brief.system, prompt, turns, tools, reply_tokens, *hints, brief.history)

    async def _adapt(self, refusal: ModelError, request: ModelRequest) -> None:
        if isinstance(refusal, ContextWindowExceeded):
            smaller = min(self._window, request.tokens + request.max_tokens) * 3 // 4
            await self.run.record(learn(self.run, self.model, context_window=smaller))
        elif isinstance(refusal, ReplyLimitExceeded) and request.max_tokens > _SHORTEST_REPLY_LIMIT:
            await self.run.record(learn(self.run, self.model, longest_reply=request.max_tokens // 2))
        elif isinstance(refusal, ToolsUnsupported) and request.tools:
            note = NoteAdded(text=f"{self.name} has no tool calling, so it works in text mode.")
            await self.run.record(learn(self.run, self.model, refuses_tools=True), note)
        else:
            raise PawlError(f"{self.name} refused the request ({refusal}). Try another model.")


def _must_answer_now(talk: Conversation, role: Role) -> bool:
    is_last = len(talk.turns) + 1 >= role.settings.max_steps
    return role.must_end_with_text and (is_last or bool(talk.opened and talk.opened.text_mode))


def _conclusion(talk: Conversation, role: Role) -> AgentResult | None:
    if talk.police.halt:
        return talk.police.halt
    if not talk.turns or not talk.opened or (talk.is_overtaken and len(talk.turns) < role.settings.max_steps):
        return None
    last, in_text = talk.turns[-1], talk.opened.text_mode
    said = last.reply.text
    if submitted := submission(last, role):
        return AgentResult(said, submitted)
    if not role.must_submit and not last.remark:
        kinds = {tool.name: tool.kind for tool in role.tools}
        edited = all(r.ok for r in last.results) and all(kinds.get(c.name) == "edit" for c in last.reply.calls)
        # In text mode a reply that only edits is the whole round; asking "anything else?" costs a minute.
        if not last.reply.calls or (in_text and edited):
            return AgentResult(said)
    patience = _UNUSABLE_ANSWERS if in_text or role.must_submit or last.reply.cut_off else _FAILED_STEPS
    if talk.useless_turns() >= patience:
        problem = (last.remark or last.results[-1].text)[:200].rstrip(".")
        return AgentResult(said, fault=f"gave {patience} unusable replies in a row ({problem})")
    if len(talk.turns) >= role.settings.max_steps:
        return AgentResult(said, fault=f"used all {role.settings.max_steps} steps")
    return None
