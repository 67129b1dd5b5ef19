"""`Desk` is the support agent: it answers questions concurrently, and records each turn in the journal."""

import asyncio
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from pawlwork.agent.events import ModelTraitsLearned
from pawlwork.config.settings import Settings
from pawlwork.engine.checkouts import current_project_id
from pawlwork.engine.events import Event, RunEnded, RunStarted
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import BufferedRun, Run, RunObserver
from pawlwork.engine.state import ModelTraits, Spend
from pawlwork.engine.storage.database import Execute
from pawlwork.engine.summaries import SUPPORT_WORKFLOW
from pawlwork.errors import LimitReached, PawlError, TryLater, Unavailable
from pawlwork.home import state_folder
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import Document
from pawlwork.models.factory import open_model, require_prices
from pawlwork.models.messages import ModelRequest
from pawlwork.models.model import Model
from pawlwork.models.single_call import ask_model
from pawlwork.quantities import format_duration
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workflows.skills import render_skills
from pawlwork.workflows.support.answer_stream import AnswerStream, TurnListener
from pawlwork.workflows.support.daily_budget import DailyBudget
from pawlwork.workflows.support.events import (
    CustomerAnswered,
    CustomerAsked,
    CustomerVoted,
    SupportAnswer,
    TurnState,
    Vote,
)
from pawlwork.workflows.support.extensions import Extensions
from pawlwork.workflows.support.follow_ups import earlier_questions
from pawlwork.workflows.support.handover import HandoverWebhook
from pawlwork.workflows.support.memory import CustomerMemory, forget_customer
from pawlwork.workflows.support.open_turns import CustomerErased
from pawlwork.workflows.support.phrases import phrases_for, with_way_to_a_person
from pawlwork.workflows.support.question import Question
from pawlwork.workflows.support.records import TurnRecords
from pawlwork.workflows.support.retrieved_pages import RetrievedPages
from pawlwork.workflows.support.silence import SilenceWatch, silence_limit
from pawlwork.workflows.support.turn import SupportTurn, TurnResources

__all__ = ["Desk", "Question"]

_MAX_REPLY_TOKENS = 4096
_MAINTENANCE_INTERVAL_SECONDS = 600
_LOOP_PASSES_TO_SEND_A_REQUEST = 2
_MAX_EVENTS_PER_TURN = 1000  # Beyond this, votes are ignored, so that nobody can make a run grow without limit.


class Desk(Extensions):
    def __init__(
        self,
        settings: Settings,
        operators_prompt: str | None = None,
        eval_report: str | None = None,
        journal_type: type[Journal] = Journal,
    ) -> None:
        """`operators_prompt` gives the agent's identity, its rules and the topics that it must avoid.

        With an `eval_report`, turns are never handed over to a person, and do not count against the daily budget.
        """
        super().__init__()
        self.settings = settings
        self._eval_report = eval_report
        model, checker_model = _open_models(settings)
        prompt = operators_prompt or render(__package__, "operator", is_small=model.spec.is_small)
        skills = render_skills(SUPPORT_WORKFLOW, settings, Path())
        webhook = None if eval_report else HandoverWebhook.from_environment()
        self.base = KnowledgeBase(settings)
        self.base.embedder(self.base.manifest())  # A missing index or a wrong embedder fails now, not in a turn.
        self._journal = journal_type(state_folder())
        self._records = TurnRecords(self._journal, self.base)
        self._resources = TurnResources(
            settings=settings,
            model=model,
            checker_model=checker_model,
            operator_prompt=f"{prompt}\n\n{skills}".strip(),
            memory=CustomerMemory(settings),
            open_turns=self._records.open_turns,
            webhook=webhook,
            extensions=self,
        )

        self._project = current_project_id()
        self._silence_limit = silence_limit(settings, [model, checker_model])
        self._budget = DailyBudget(settings, [model, checker_model], self._journal, self._spending_of_open_turns)
        self._open_turns: dict[Run[TurnState], asyncio.Task[Any]] = {}
        # What turns have learned about each model, so that the next turn does not have to learn it again.
        initial_traits = ModelTraits(longest_reply=_MAX_REPLY_TOKENS)
        self._model_traits = {str(model.spec): initial_traits, str(checker_model.spec): initial_traits}
        self._page_languages: list[str] = []
        self._next_maintenance = 0.0
        self._start_lock = asyncio.Lock()

    async def close(self) -> None:
        if self._resources.webhook:
            await self._resources.webhook.close()
        self.base.close()
        self._resources.memory.close()
        self._journal.close()

    # A turn

    async def ask(self, question: Question, listener: TurnListener | None = None) -> TurnState:
        """Run one turn, and return its state, whose `answer` is None if it failed.

        However the turn ends, even by cancellation, it is in the journal afterwards, unless its customer was erased.
        """
        pages = RetrievedPages(self.base)
        stream = AnswerStream(listener or TurnListener(), pages.seen)
        silence = SilenceWatch(stream, self._silence_limit)
        run = BufferedRun(self._journal, TurnState(), silence)
        await run.record(*self._opening_events(question))
        task = asyncio.current_task()
        assert task
        self._open_turns[run] = task

        timeout = self.settings.support_timeout
        ending = RunEnded(status="stopped", reason="interrupted", message="The customer left, or the server stopped.")
        try:
            if question.customer:
                self._records.open_turns.add(run.state.id, self.base.name, question.customer, timeout)
            async with asyncio.timeout(timeout), silence.watching():
                answer = await self._answer(run, question, pages, stream)
            stream.finish(answer)
            await run.record(CustomerAnswered(answer=answer))
            ending = RunEnded(status="delivered")
        except CustomerErased:
            ending = RunEnded(status="stopped", reason="interrupted", message="The customer was erased.")
        except TimeoutError:
            ending = _failure("max_runtime", f"There was no answer after {format_duration(timeout)}.")
        except LimitReached as error:
            ending = _failure(error.limit, self._budget.explain(error, run.state.limits))
        except (Unavailable, TryLater) as error:
            ending = _failure("unavailable", str(error))
        except (PawlError, OSError) as error:
            ending = _failure("environment", str(error))
        finally:
            del self._open_turns[run]
            await self._store_turn(run, ending)
        return run.state

    def _opening_events(self, question: Question) -> list[Event[Any]]:
        started = RunStarted(
            id=secrets.token_hex(8),  # Whoever has the id can vote, so it must be impossible to guess.
            project=self._project,
            workflow=SUPPORT_WORKFLOW,
            phase="answer",
            title=one_line(question.text),
            limits=self._budget.limits_for_a_turn(),
            eval_report=self._eval_report,
        )
        asked = CustomerAsked(
            index=self.base.name,
            store=self._records.store_id,
            question=question.text,
            earlier_questions=earlier_questions(question),
            conversation=question.conversation,
            customer=question.customer,
        )
        known_traits = [ModelTraitsLearned(model=name, traits=traits) for name, traits in self._model_traits.items()]
        return [started, asked, *known_traits]

    async def _answer(
        self, run: Run[TurnState], question: Question, pages: RetrievedPages, stream: AnswerStream
    ) -> SupportAnswer:
        await self._maintain_if_due()
        await self._stagger_start()
        turn = SupportTurn(self._resources, run, question, pages)
        # A local model's draft is judged as a whole, and is often withheld.
        if self.settings.support_check_answers == "auto" and not self._resources.model.spec.runs_locally:
            stream.start_streaming(turn.has_only_supported_facts)
        return await turn.answer(self._page_languages, stream.on_text)

    async def _stagger_start(self) -> None:
        """Turns that arrive together would otherwise all prepare their requests before the first one is sent."""
        async with self._start_lock:
            for _ in range(_LOOP_PASSES_TO_SEND_A_REQUEST):
                await asyncio.sleep(0)

    async def _store_turn(self, run: BufferedRun[TurnState], ending: RunEnded) -> None:
        await run.record(ending.model_copy(update={"final": True, "at": datetime.now(UTC)}))
        for name, traits in run.state.models.items():
            if traits.refuses_tools:
                self._model_traits[name] = self._model_traits[name].model_copy(update={"refuses_tools": True})
        if not self._eval_report:
            self._budget.charge(_spending_of(run))
        is_still_open = partial(self._records.open_turns.remove, run.state.id)
        await run.commit(only_if=is_still_open if run.state.customer else None)

    async def _maintain_if_due(self) -> None:
        """Refresh the languages of the pages, and erase the turns that are past their retention."""
        if time.monotonic() < self._next_maintenance:
            return
        self._next_maintenance = time.monotonic() + _MAINTENANCE_INTERVAL_SECONDS
        self._page_languages = await asyncio.to_thread(self.base.languages)
        self._records.open_turns.remove_expired()
        retention = self.settings.support_retention
        if not retention:
            return
        while await self._records.erase_batch_before(datetime.now(UTC) - timedelta(seconds=retention)):
            await asyncio.sleep(0)  # Let other turns run between batches.

    # After a turn

    async def vote(self, run_id: str, vote: Vote | None) -> bool:
        """Record a customer's vote, or withdraw it with None. Return False if there is no such turn."""
        if await self._journal.workflow_of(run_id) != SUPPORT_WORKFLOW:
            return False
        state = await self._journal.state(run_id, TurnState)
        if state.vote == vote or state.length >= _MAX_EVENTS_PER_TURN:
            return True
        run = BufferedRun(self._journal, state, RunObserver())
        await run.record(CustomerVoted(vote=vote))
        return await run.commit(only_if=partial(_is_still_stored, run_id))

    async def source_of(self, run_id: str, number: int) -> Document | None:
        """Return the page that an answer lists under this number. No other page can be had in this way."""
        turn = await self._records.find(run_id)
        if not turn or not 1 <= number <= len(turn["sources"]):
            return None
        state = await self._journal.state(run_id, TurnState)  # In the summary, a secret in an id is masked.
        assert state.answer
        return await asyncio.to_thread(self.base.get, state.answer.sources[number - 1].id)

    async def forget(self, customer: str) -> dict[str, int]:
        """Erase a customer's turns and notes. Their open turns end at once here, and at their next step elsewhere."""
        tasks = [task for run, task in self._open_turns.items() if run.state.customer == customer]
        erased = await forget_customer(self._records, self._resources.memory, customer)
        still_open = [task for task in self._open_turns.values() if task in tasks]
        for task in still_open:
            task.cancel()
        if still_open:
            await asyncio.wait(still_open)
        return erased

    # For a server

    async def load_models(self, say: Callable[[str], None]) -> None:
        """Load the models that run in this process, so that a download does not count against a turn's timeout."""
        for model in {self._resources.model, self._resources.checker_model}:
            if model.spec.is_small:
                say(f"Loading {model.spec}. The first time, it is downloaded and quantised, which takes some minutes.")
                await ask_model(model, ModelRequest("", "Hello", enough_tokens=1))

    async def warm_up(self) -> None:
        """Do the work that the first customer would otherwise wait for."""
        await asyncio.to_thread(self.base.search, "ready")
        await self._maintain_if_due()

    async def check_ready(self) -> None:
        """Raise unless the index and the journal answer.

        The model is not asked. That would cost money, and its outage would be the same for every replica.
        """
        await asyncio.to_thread(self.base.manifest)
        self._budget.tokens_today()

    def apology_for(self, question: Question) -> str:
        """Return all that a customer is told about a failure."""
        return with_way_to_a_person(phrases_for(question), "unavailable", self.settings.support_handover)

    @property
    def takes_messages(self) -> bool:
        """Whether a customer's message can be passed on to a person."""
        return self._resources.webhook is not None

    async def pass_on(self, question: Question, contact: str | None) -> None:
        """Send a customer's message to a person. This needs no model and no budget, and nothing is stored."""
        assert self._resources.webhook
        await self._resources.webhook.send_request(question, contact)

    @property
    def open_turns(self) -> int:
        return len(self._open_turns)

    def cancel_turns(self) -> None:
        for task in self._open_turns.values():
            task.cancel()

    def is_daily_budget_spent(self) -> bool:
        return self._budget.is_spent()

    def _spending_of_open_turns(self) -> Spend:
        total = Spend()
        for run in self._open_turns:
            total = total.plus(_spending_of(run))
        return total


def _open_models(settings: Settings) -> tuple[Model, Model]:
    """Return the agent's model and the checker's."""
    if not settings.model:
        raise PawlError("No model is chosen. Pass --model PROVIDER:NAME.")
    model = open_model(settings.model, settings)
    checker_model = model
    if settings.support_checker_model:
        checker_model = open_model(settings.support_checker_model, settings)
    model.preload()
    for limit in ("support_daily_cost", "max_cost"):
        require_prices([model, checker_model], settings, limit, "leave that limit out")
    return model, checker_model


def _is_still_stored(run_id: str, execute: Execute) -> bool:
    """Another process may have erased the turn since it was read. Storing its state would bring it back."""
    return bool(execute("UPDATE runs SET lease = lease WHERE id = ? RETURNING 1", [run_id]))


def _spending_of(run: Run[TurnState]) -> Spend:
    """A reservation that was never settled counts too, since the provider may have billed the request."""
    return run.state.spent.plus(run.state.reserved)


def _failure(reason: str, message: str) -> RunEnded:
    return RunEnded(status="failed", reason=reason, message=one_line(message, 1000))
