"""Carries out trusted people's commands on a run, and sends it back to its pull request when that has changed."""

from collections.abc import Sequence

from pawlwork.engine.engine import Engine
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.summaries import RunSummary, find_run
from pawlwork.errors import PawlError, TransientError
from pawlwork.forge.own_comments import version_of
from pawlwork.forge.values import ForgeComment, PullRequestDetails, Topic
from pawlwork.watch.commands import Command
from pawlwork.watch.records import IssueRecord, WatchRecords
from pawlwork.watch.repository import WatchedRepository
from pawlwork.workflows.delivery.events import PullRequestSeen
from pawlwork.workflows.delivery.publish.comments import unseen_review_comments
from pawlwork.workflows.delivery.publish.status_text import awaits_decision, decision_version, status_key
from pawlwork.workflows.delivery.service import DeliveryService, InstructionStatus, validate_instruction
from pawlwork.workflows.delivery.state import DeliveryState


class _Refused(Exception):
    """The command has no effect, and gets the reply of this name."""


def is_over(state: DeliveryState) -> bool:
    is_decided = state.pull_request is not None and state.pull_request.state != "open"
    return _has_ended_for_good(state) or (is_decided and state.status not in ("running", "waiting"))


def can_be_reopened(state: DeliveryState) -> bool:
    return state.pull_request is not None and state.pull_request.state == "closed" and not _has_ended_for_good(state)


def reply_when_over(state: DeliveryState | None) -> str:
    return "pull_request_closed" if state and can_be_reopened(state) else "over"


def _has_ended_for_good(state: DeliveryState) -> bool:
    return state.final and state.status != "delivered"


def _reply_if_without_effect(state: DeliveryState, command: Command, is_repeated: bool) -> str:
    """A command that is repeated after a crash may have had its effect already."""
    if is_over(state):
        return reply_when_over(state)
    match command.verb:
        case "help" | "misplaced":
            return command.verb
        case "stop" if state.status not in ("running", "waiting") and not is_repeated:
            return "not_working"
        case "resume" if state.status == "running" and not is_repeated:
            return "working"
        case "revise" if not command.text:
            return "no_remark"
        case "verify" | "request" if not command.text:
            return "has_run"
    return ""


class Steering:
    def __init__(
        self, repository: WatchedRepository, records: WatchRecords, engine: Engine, service: DeliveryService
    ) -> None:
        """The service only records each action. The runner, or a worker, then drives the run."""
        self._repository = repository
        self._records = records
        self._engine = engine
        self._journal = engine.journal
        self._service = service

    async def obey(self, record: IssueRecord, topic: Topic, comments: Sequence[ForgeComment], command: Command) -> None:
        """`comments` are those of the topic that the command is in."""
        repository = self._repository
        comment = command.comment
        is_repeated = record.attempted == comment.id
        record.attempted = comment.id
        self._records.save(record)
        state = await self._journal.state(record.run_id, DeliveryState)
        try:
            if not any(decision.request == comment.id for decision in state.decisions):
                await self._carry_out(state, comments, command, is_repeated)
            repository.log(f"{comment.author} on run {state.id}: {command.verb}")
        except _Refused as refusal:
            values = {
                "subject": state.decision_subject,
                "run_id": state.id,
                "has_pull_request": state.has_open_pull_request,
            }
            await repository.reply(topic, comments, comment.id, str(refusal), **values)
        except (LeaseLost, TransientError):
            raise
        except PawlError as error:
            await repository.reply(topic, comments, comment.id, "refused", problem=str(error))
        record.handled.append(comment.id)
        self._records.save(record)

    async def _carry_out(
        self, state: DeliveryState, comments: Sequence[ForgeComment], command: Command, is_repeated: bool
    ) -> None:
        if reply := _reply_if_without_effect(state, command, is_repeated):
            raise _Refused(reply)
        is_before_any_work = awaits_decision(state) and not state.round.number
        match command.verb:
            case "approve" | "reject":
                await self._require_shown(state, comments, command)
                await self._decide(state, command.verb, command)
            case "stop":
                await self._service.stop(self._summary(state))
            case "resume":
                await self._resume(state)
            case "revise" if awaits_decision(state):
                await self._decide(state, "revise", command)
            case _ if is_before_any_work:
                await self._decide(state, "revise", command)
            case _:
                await self._tell(state, command.text, is_repeated)

    async def _require_shown(self, state: DeliveryState, comments: Sequence[ForgeComment], command: Command) -> None:
        """The comment on the forge says what it shows, so this holds whenever the watcher was cut off."""
        if not awaits_decision(state):
            raise _Refused("no_decision")
        status = await self._repository.own_comments.find(comments, status_key(state.id))
        is_shown = status is not None and version_of(status) == decision_version(state)
        if not status or not is_shown or command.comment.created_at < status.updated_at:
            raise _Refused("not_shown")
        name = state.decision_subject.partition(" ")[2]
        if (
            command.text
            and command.text != name
            and not (len(command.text) >= 7 and state.tree.startswith(command.text))
        ):
            raise _Refused("other_subject")

    async def _decide(self, state: DeliveryState, answer: str, command: Command) -> None:
        feedback = command.text if answer == "revise" else ""
        comment = command.comment
        await self._service.decide(self._summary(state), answer, feedback, {}, comment.author, comment.id)

    async def _resume(self, state: DeliveryState) -> None:
        if awaits_decision(state):
            raise _Refused("needs_decision")
        if state.status == "delivered":
            await self._service.follow(self._summary(state), {})
        elif state.status != "running":
            await self._service.resume(self._summary(state), self._raised_limit(state))

    def _raised_limit(self, state: DeliveryState) -> dict[str, object]:
        """Nobody on the forge can give a flag, so a run that is at a limit gets as much again."""
        used = {
            "max_rounds": state.round.number,
            "max_failures": state.failures,
            "max_runtime": state.seconds,
            "max_tokens": state.spent.tokens,
            "max_cost": state.spent.cost or 0,
        }
        if state.reason not in used:
            return {}
        settings = self._repository.settings
        allowance = settings.cost_limit if state.reason == "max_cost" else getattr(settings, state.reason)
        return {state.reason: used[state.reason] + allowance if allowance else "none"}

    async def _tell(self, state: DeliveryState, text: str, is_repeated: bool) -> None:
        inbox = await self._journal.inbox(state.id)
        if not is_repeated or text not in inbox[-1:]:
            await self._journal.add_instruction(state.id, validate_instruction(text, len(inbox)))
        state = await self._journal.state(state.id, DeliveryState)  # It may have come to rest meanwhile.
        if state.status == "running":  # It reads its inbox at its next step.
            return
        if await self._service.take_up_instructions(self._summary(state), {}) is not InstructionStatus.PASSED_ON:
            await self._service.resume(self._summary(state), self._raised_limit(state))

    async def stop_for_closed_issue(self, state: DeliveryState) -> None:
        """Once there is a pull request, that decides."""
        if not state.pull_request and state.status in ("running", "waiting"):
            await self._service.stop(self._summary(state))

    async def notice_pull_request(
        self, record: IssueRecord, state: DeliveryState, details: PullRequestDetails, comments: Sequence[ForgeComment]
    ) -> None:
        if details.pull_request.state != "open":
            await self._notice_decided(state, details)
            return
        unseen = unseen_review_comments(state, comments)
        news = [comment.id for comment in unseen if await self._repository.trusts(comment.author)]
        if details.head != state.pushed:
            news.append(details.head)
        if news and " ".join(news) != record.woken_for and await self.wake(state):
            record.woken_for = " ".join(news)
            self._records.save(record)

    async def notice_reopening(self, record: IssueRecord, state: DeliveryState) -> None:
        """People close a pull request by mistake, or to make its CI run again."""
        assert state.pull_request
        details = await self._repository.forge.get_pull_request(state.pull_request.number)
        if details.pull_request.state == "closed":
            return
        record.over_since = None
        self._records.save(record)
        async with self._engine.open(state.id) as run:
            await run.record(PullRequestSeen(pull=details.pull_request))
        await self.wake(run.state)

    async def _notice_decided(self, state: DeliveryState, details: PullRequestDetails) -> None:
        if state.pull_request == details.pull_request:
            return
        if state.phase == "ci" and (state.status == "running" or await self.wake(state)):
            return  # It sees that for itself, and may still have to deploy.
        await self._service.stop(self._summary(state))
        async with self._engine.open(state.id) as run:
            await run.record(PullRequestSeen(pull=details.pull_request))

    async def wake(self, state: DeliveryState) -> bool:
        """Sends a run that has nothing else to do to look at its pull request. Returns whether it did."""
        is_idle = state.status == "delivered" or (state.status == "waiting" and state.phase == "ci")
        if not is_idle or not state.settings.follow or not state.has_open_pull_request:
            return False
        trusted_users = self._repository.settings.trusted_users
        await self._service.follow(self._summary(state), {"trusted_users": trusted_users})
        return True

    def _summary(self, state: DeliveryState) -> RunSummary:
        return find_run(self._journal.home, state.id)
