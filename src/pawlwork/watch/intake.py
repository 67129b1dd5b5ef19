"""Decides whether an issue is to have a run, and makes that run."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from pawlwork.engine.engine import Engine
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.errors import PawlError, TransientError
from pawlwork.forge.own_comments import is_by_a_person
from pawlwork.forge.values import ForgeComment, Topic, TopicDetails
from pawlwork.watch.claims import claim_issue
from pawlwork.watch.commands import Command
from pawlwork.watch.records import IssueRecord, WatchRecords
from pawlwork.watch.repository import WatchedRepository
from pawlwork.workflows.delivery.issue_prompt import claim_ref, find_issue_run, format_issue
from pawlwork.workflows.delivery.launch import RunRequest, validate_goal
from pawlwork.workflows.delivery.publish.status_text import COMMAND
from pawlwork.workflows.delivery.service import PreparedRun, prepare_cluster_launches, prepare_local_launch


class _Request(NamedTuple):
    """A trusted person's label or comment."""

    key: str
    user: str
    at: datetime


class Intake:
    def __init__(self, repository: WatchedRepository, records: WatchRecords, engine: Engine) -> None:
        self._repository = repository
        self._records = records
        self._engine = engine

    async def consider(self, issue: TopicDetails) -> IssueRecord | None:
        """For an issue that has no record yet."""
        repository = self._repository
        comments = await repository.forge.comments(issue.topic)
        commands = await repository.trusted_commands(comments)
        request = await self._latest_request(issue, commands) if issue.is_open else None
        if not request:
            if commands and (issue.is_open or commands[-1].comment == comments[-1]):
                await self._decline(issue, comments, commands[-1])
            return None
        if not await self._claim(issue, comments, request.key):
            return None
        goal = await self._vouched_goal(issue.topic, comments, request)
        if goal is None:
            return None

        existing = find_issue_run(self._engine.journal.home, repository.git, issue.topic.number)
        record = IssueRecord(
            issue=issue.topic.number,
            run_id=existing["id"] if existing else await self._engine.new_run_id(),
            started_by=request.user,
            goal="" if existing else goal,
            handled=[
                item.comment.id for item in commands if item.verb != "stop" or item.comment.created_at < request.at
            ],
        )
        self._records.save(record)
        repository.log(f"{request.user} asks for issue {record.issue}, which gets run {record.run_id}")
        return record

    async def obey_without_a_run(self, record: IssueRecord, comments: Sequence[ForgeComment], command: Command) -> None:
        """The run could not be made. The issue may have been the cause, so another try reads it again."""
        topic = Topic(record.issue)
        comment = command.comment
        goal = None
        if command.verb in ("resume", "request"):
            goal = await self._vouched_goal(topic, comments, _Request(comment.id, comment.author, comment.created_at))
        else:
            await self._repository.reply(topic, comments, comment.id, _why_no_run(command))
        record.handled.append(comment.id)
        if goal is None:
            self._records.save(record)
            return
        record.goal, record.problem = goal, ""
        self._records.save(record)
        await self.make_run(record)
        if record.problem:  # The status comment may read just as before.
            await self._repository.reply(topic, comments, comment.id, "refused", problem=record.problem)

    async def _decline(self, issue: TopicDetails, comments: Sequence[ForgeComment], command: Command) -> None:
        if await self._claim(issue, comments, command.comment.id):
            name = _why_no_run(command) if issue.is_open else "closed"
            await self._repository.reply(issue.topic, comments, command.comment.id, name)

    async def _claim(self, issue: TopicDetails, comments: Sequence[ForgeComment], reply_key: str) -> bool:
        """A token that may not push finds out here, and the person who asked is told."""
        try:
            return await claim_issue(self._repository, self._records.identity, issue.topic.number)
        except TransientError:
            raise
        except PawlError as error:
            problem = f"{error} Once the watcher may push `{claim_ref(issue.topic.number)}`, comment `/pawl`."
            await self._repository.reply(issue.topic, comments, reply_key, "refused", problem=problem)
            self._repository.log(f"issue {issue.topic.number} is not started. {error}")
            return False

    async def _latest_request(self, issue: TopicDetails, commands: Sequence[Command]) -> _Request | None:
        """Who set the label counts, since an issue template can set it for anyone."""
        repository = self._repository
        asking = [command.comment for command in commands if command.verb == "request"]
        requests = [_Request(comment.id, comment.author, comment.created_at) for comment in asking]
        label = repository.settings.watch_label
        if label.lower() in map(str.lower, issue.labels):
            labelling = await repository.forge.last_labelling(issue.topic.number, label)
            if labelling and await repository.trusts(labelling.user):
                requests.append(_Request(f"label-{labelling.at.timestamp():.0f}", labelling.user, labelling.at))
        return max(requests, key=lambda request: request.at, default=None)

    async def _vouched_goal(self, topic: Topic, comments: Sequence[ForgeComment], request: _Request) -> str | None:
        """A person vouches for a stranger's text as they saw it. A forge tells only when anything last changed."""
        repository = self._repository
        issue = await repository.forge.get_issue(topic.number)
        if issue.updated_at > request.at + repository.forge.time_slack and not await repository.trusts(issue.author):
            await repository.reply(topic, comments, request.key, "changed", user=request.user, again="/pawl")
            return None
        commands = await repository.trusted_commands(comments)
        remarks = [comment for comment in comments if is_by_a_person(comment) and not COMMAND.match(comment.text)]
        trusted = [comment for comment in remarks if await repository.trusts(comment.author)]
        requests = [command.text for command in commands if command.verb in ("request", "revise")]
        return format_issue(issue, trusted, "\n".join(requests))

    async def make_run(self, record: IssueRecord) -> None:
        """What stands in the way is kept in the record, for the issue to be told."""
        try:
            if not await self._engine.journal.workflow_of(record.run_id):
                await self._start(record)
            record.goal = ""
        except (LeaseLost, TransientError):
            raise
        except PawlError as error:
            record.problem = str(error)
            self._repository.log(f"issue {record.issue} is not started. {error}")
        self._records.save(record)

    async def _start(self, record: IssueRecord) -> None:
        repository = self._repository
        request = RunRequest(
            "run",
            validate_goal(record.goal),
            repository.options.auto_approve,
            issue=record.issue,
            base=repository.tip,
            target=repository.project.default_branch,
            started_by=record.started_by,
            watched=repository.name,
        )
        prepared = PreparedRun(request, repository.git, repository.settings)
        if repository.options.in_cluster:
            from pawlwork.cluster.submission import submit  # It needs the `cluster` extra.

            [launch] = prepare_cluster_launches(prepared, [request.goal], total_cost=None)
            await submit(self._engine.journal, [replace(launch, run_id=record.run_id)])
            return
        local = prepare_local_launch(prepared)
        await asyncio.to_thread(local.download_models)
        async with self._engine.start(replace(local.launch, run_id=record.run_id)):
            pass  # The runner drives it, once it has a slot.


def _why_no_run(command: Command) -> str:
    return "misplaced" if command.verb == "misplaced" else "no_run"
