"""Keeps a run's comments current, and tells people when it is ready or needs them."""

import asyncio
import hashlib
import re
from collections.abc import Mapping, Sequence

from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import find_run
from pawlwork.forge.values import ForgeComment, Topic
from pawlwork.watch.records import IssueRecord, WatchRecords
from pawlwork.watch.repository import WatchedRepository
from pawlwork.workflows.delivery.publish.routes import describe_verdict, is_under_review
from pawlwork.workflows.delivery.publish.status_text import (
    MAX_DIFF_CHARACTERS,
    awaits_decision,
    decision_version,
    status_key,
    status_text,
)
from pawlwork.workflows.delivery.service import notify_command
from pawlwork.workflows.delivery.snapshots.annotated_diff import read_patch
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.notification import notify

Comments = Mapping[Topic, Sequence[ForgeComment]]


class Reporter:
    """`state` is None for an issue whose run could not be made."""

    def __init__(self, repository: WatchedRepository, records: WatchRecords, journal: Journal) -> None:
        self._repository = repository
        self._records = records
        self._journal = journal

    def is_outdated(self, record: IssueRecord, state: DeliveryState | None) -> bool:
        return record.shown != self._digest(record, state)

    async def show(self, record: IssueRecord, state: DeliveryState | None, comments: Comments) -> None:
        text = self._text(record, state, await self._diff_to_decide_on(state))
        version = decision_version(state) if state else ""
        for topic, existing in comments.items():
            await self._repository.own_comments.keep_current(topic, existing, status_key(record.run_id), text, version)
        if state:
            await self._announce_if_ready(record, state, comments)
            await self._notify(record, state)
        record.shown = self._digest(record, state)
        self._records.save(record)

    def _text(self, record: IssueRecord, state: DeliveryState | None, diff: str = "") -> str:
        if state:
            return status_text(state, self._journal, diff)
        return self._repository.reply_text("not_started", problem=record.problem)

    def _digest(self, record: IssueRecord, state: DeliveryState | None) -> str:
        more = f"{decision_version(state)} {_is_ready(state) and state.commit}" if state else ""
        return hashlib.sha256(f"{self._text(record, state)} {more}".encode()).hexdigest()[:16]

    async def _diff_to_decide_on(self, state: DeliveryState | None) -> str:
        """It is on no branch of the forge yet, so the comment is the only place to read it."""
        if not state or not awaits_decision(state) or not state.round.number:
            return ""
        patch = await asyncio.to_thread(read_patch, self._journal.home, state.id, state.base_tree, state.tree)
        return self._journal.redactor.mask(patch)[: MAX_DIFF_CHARACTERS + 1]

    async def _announce_if_ready(self, record: IssueRecord, state: DeliveryState, comments: Comments) -> None:
        """A forge tells nobody of an edited comment, so this is a new one."""
        topic = record.topics[-1]
        if not _is_ready(state) or not state.ci or not state.verdict or not topic.is_pull_request:
            return
        user = record.started_by if re.fullmatch(r"[\w.-]+", record.started_by) else ""
        values = {
            "user": user,
            "commit": state.commit,
            "ci": state.ci.state,
            "verdict": describe_verdict(state.verdict),
        }
        await self._repository.reply(topic, comments[topic], f"ready-{state.commit}", "ready", **values)

    async def _notify(self, record: IssueRecord, state: DeliveryState) -> None:
        """In a cluster, the worker does that."""
        command = notify_command(state, events_before=0)
        news = f"{state.status} {state.reason} {state.round.number} {state.commit} {decision_version(state)}"
        news += f" {state.pull_request and state.pull_request.state}"
        if not command or state.queue or news == record.notified:
            return
        problem = await notify(command, find_run(self._journal.home, state.id))
        if problem:
            self._repository.log(problem)
        record.notified = news


def _is_ready(state: DeliveryState) -> bool:
    has_ci_result = state.ci is not None and state.ci.commit == state.commit
    return state.status == "delivered" and is_under_review(state) and has_ci_result
