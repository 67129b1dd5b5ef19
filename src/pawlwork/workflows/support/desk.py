"""The support agent as a whole: it takes questions side by side, and keeps the books on them."""

import asyncio
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import reduce
from pathlib import Path
from typing import Any, cast

from pawlwork.agent.events import ModelTraitsLearned
from pawlwork.config.settings import Settings
from pawlwork.engine.checkouts import current_project_id
from pawlwork.engine.events import Event, RunEnded, RunStarted
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import BufferedRun, Run, RunObserver
from pawlwork.engine.state import ModelTraits, Spend
from pawlwork.engine.summaries import SUPPORT_WORKFLOW
from pawlwork.errors import LimitReached, PawlError, TryLater, Unavailable
from pawlwork.home import state_folder
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.models.factory import open_model, require_prices
from pawlwork.models.messages import ModelRequest
from pawlwork.models.single_call import ask_model
from pawlwork.quantities import format_duration
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workflows.skills import render_skills
from pawlwork.workflows.support.answer_stream import AnswerStream, TurnListener
from pawlwork.workflows.support.daily_budget import DailyBudget
from pawlwork.workflows.support.events import CustomerAnswered, CustomerAsked, CustomerVoted, TurnState, Vote
from pawlwork.workflows.support.extensions import Extensions
from pawlwork.workflows.support.handover import HandoverWebhook, phrases_for
from pawlwork.workflows.support.memory import CustomerMemory, forget_customer
from pawlwork.workflows.support.question import Question
from pawlwork.workflows.support.records import DailyTokens, TurnRecords
from pawlwork.workflows.support.retrieved_pages import RetrievedPages
from pawlwork.workflows.support.turn import SupportTurn, TurnResources

_LONGEST_REPLY = 4096
_SECONDS_BETWEEN_CHORES = 600
_PASSES_TO_SEND = 2  # Of the event loop.
_MOST_EVENTS = 1000  # Past it votes are not taken, so that nobody can grow a run without end.


class Desk(Extensions):
    def __init__(self, settings: Settings, operators_prompt: str | None = None, eval_report: str | None = None) -> None:
        """`operators_prompt` has the agent's identity, rules and forbidden topics.

        An eval's turns reach no person, and take nothing of the day's money.
        """
        super().__init__()
        if not settings.model:
            raise PawlError("No model is chosen. Pass --model PROVIDER:NAME.")
        self.settings, model = settings, open_model(settings.model, settings)
        checker = open_model(settings.support_checker_model, settings) if settings.support_checker_model else model
        for limit in ("support_daily_cost", "max_cost"):
            require_prices([model, checker], settings, limit, "leave that limit out")
        prompt = operators_prompt or render(__package__, "operator", is_small=model.spec.is_small)
        prompt = f"{prompt}\n\n{render_skills(SUPPORT_WORKFLOW, settings, Path())}".strip()
        webhook, self._eval_report = None if eval_report else HandoverWebhook.from_environment(), eval_report
        self.base = KnowledgeBase(settings)
        self.base.embedder(self.base.manifest())
        self._setup = TurnResources(
            settings, self.base, model, checker, prompt, CustomerMemory(settings), webhook, self
        )
        self._project = current_project_id()
        self._journal = Journal(state_folder())
        self._turns = TurnRecords(self._journal, self.base)
        self._open: dict[Run[TurnState], asyncio.Task[Any]] = {}
        self._allowance = DailyBudget(settings, [model, checker], self._journal, self._open_spending)
        self._traits = {str(each.spec): ModelTraits(longest_reply=_LONGEST_REPLY) for each in (model, checker)}
        self._languages: list[str] = []
        self._chores_due, self._door = 0.0, asyncio.Lock()

    async def close(self) -> None:
        if self._setup.webhook:
            await self._setup.webhook.close()
        for each in (self.base, self._setup.memory, self._journal):
            each.close()

    async def load_models(self, say: Callable[[str], None]) -> None:
        """Those that run in this process, so that no turn's clock pays for a download."""
        for model in (each for each in {self._setup.model, self._setup.checker_model} if each.spec.is_small):
            say(f"Loading {model.spec}. The first time, it is downloaded and quantised, which takes some minutes.")
            await ask_model(model, ModelRequest("", "Hello", enough_tokens=1))

    async def warm_up(self) -> None:
        """Does what the first customer would otherwise wait for."""
        await asyncio.to_thread(self.base.search, "ready")
        await self._do_chores()

    async def check_ready(self) -> None:
        """The model is not asked: that would cost money, and its outage is the same for every replica."""
        await asyncio.to_thread(self.base.manifest)
        await DailyTokens(self._journal).today()

    def apology_for(self, question: Question) -> str:
        """All that a customer learns of a failure."""
        phrases, link = phrases_for(question), self.settings.support_handover
        return " ".join([phrases["unavailable"], *([phrases["link"], link] if link else [])])

    def cancel_turns(self) -> None:
        for task in self._open.values():
            task.cancel()

    @property
    def open_turns(self) -> int:
        return len(self._open)

    async def is_daily_budget_spent(self) -> bool:
        """For the rest of the day."""
        return await self._allowance.is_used_up()

    def _open_spending(self) -> Spend:
        return reduce(Spend.plus, map(_spending_of, self._open), Spend())

    async def ask(self, question: Question, listener: TurnListener | None = None) -> TurnState:
        """However it ends, also by being cancelled, the turn is then in the journal. `answer` is None if it failed."""
        shelf, settings = RetrievedPages(self.base), self.settings
        curtain = AnswerStream(listener or TurnListener(), shelf.seen)
        run = BufferedRun(self._journal, TurnState(), curtain)
        ending = RunEnded(status="stopped", reason="interrupted", message="The customer left, or the server stopped.")
        await run.record(*await self._opening(question))
        self._open[run] = cast(asyncio.Task[Any], asyncio.current_task())
        try:
            async with asyncio.timeout(settings.support_timeout):
                await self._do_chores()
                await self._queue_up()
                turn = SupportTurn(self._setup, run, question, shelf)
                if settings.support_check_answers == "auto":
                    curtain.open(turn.is_founded)
                answer = await turn.answer(self._languages, curtain.on_text)
            curtain.finish(answer)
            await run.record(CustomerAnswered(answer=answer))
            ending = RunEnded(status="delivered")
        except TimeoutError:
            ending = _failed("max_runtime", f"There was no answer after {format_duration(settings.support_timeout)}.")
        except LimitReached as limit:
            ending = _failed(limit.limit, str(limit))
        except (Unavailable, TryLater) as error:
            ending = _failed("unavailable", str(error))
        except (PawlError, OSError) as error:
            ending = _failed("environment", str(error))
        finally:
            del self._open[run]
            await self._settle(run, ending)
        return run.state

    async def _queue_up(self) -> None:
        """Turns that come together would otherwise prepare all their requests before the first is sent."""
        async with self._door:
            for _ in range(_PASSES_TO_SEND):
                await asyncio.sleep(0)

    async def _opening(self, question: Question) -> list[Event[Any]]:
        limits = await self._allowance.limits_of_a_turn()
        # Whoever has the id can vote, so it cannot be guessed.
        name, title = secrets.token_hex(8), one_line(question.text)
        return [
            RunStarted(
                id=name,
                project=self._project,
                workflow=SUPPORT_WORKFLOW,
                phase="answer",
                title=title,
                limits=limits,
                eval_report=self._eval_report,
            ),
            CustomerAsked(
                index=self.base.name,
                store=self._turns.store,
                question=question.text,
                conversation=question.conversation,
                customer=question.customer,
            ),
            *(ModelTraitsLearned(model=model, traits=traits) for model, traits in self._traits.items()),
        ]

    async def _settle(self, run: BufferedRun[TurnState], ending: RunEnded) -> None:
        await run.record(ending.model_copy(update={"final": True, "at": datetime.now(UTC)}))
        for model in (name for name, traits in run.state.models.items() if traits.refuses_tools):
            self._traits[model] = self._traits[model].model_copy(update={"refuses_tools": True})
        if not self._eval_report:
            await self._allowance.charge(_spending_of(run))
        await run.commit()

    async def _do_chores(self) -> None:
        if time.monotonic() < self._chores_due:
            return
        self._chores_due = time.monotonic() + _SECONDS_BETWEEN_CHORES
        self._languages = await asyncio.to_thread(self.base.languages)
        if retention := self.settings.support_retention:
            while await self._turns.erase_some_before(datetime.now(UTC) - timedelta(seconds=retention)):
                await asyncio.sleep(0)

    async def vote(self, run_id: str, vote: Vote | None) -> bool:
        """Whether there is such a turn."""
        if await self._journal.workflow_of(run_id) != SUPPORT_WORKFLOW:
            return False
        state = await self._journal.state(run_id, TurnState)
        if state.vote != vote and state.length < _MOST_EVENTS:
            await Run(self._journal, 0, state, [], RunObserver()).record(CustomerVoted(vote=vote))
        return True

    async def forget(self, customer: str) -> dict[str, int]:
        """Their open turns end first, since those would be stored afterwards."""
        while theirs := [task for run, task in self._open.items() if run.state.customer == customer]:
            theirs[0].cancel()
            await asyncio.wait(theirs[:1])
        return await forget_customer(self._turns, self._setup.memory, customer)


def _spending_of(run: Run[TurnState]) -> Spend:
    """A reservation that was never settled may have been billed."""
    return run.state.spent.plus(run.state.reserved)


def _failed(reason: str, message: str) -> RunEnded:
    return RunEnded(status="failed", reason=reason, message=one_line(message, 1000))
