"""Judges people's own pull requests with the gate alone."""

import time
from collections.abc import Sequence

from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError, TransientError
from pawlwork.forge.description_sections import has_sections
from pawlwork.forge.values import ForgeComment, PullRequestDetails, Topic, TopicDetails
from pawlwork.gate.context import announce_nothing
from pawlwork.gate.report import environment_problem, headline, verdict_markdown
from pawlwork.gate.verdict import Verdict
from pawlwork.gate.verify import Verification
from pawlwork.watch.records import WatchRecords
from pawlwork.watch.repository import WatchedRepository
from pawlwork.watch.runner import Runner

_RETRY_SECONDS = 300


class PullRequestJudge:
    def __init__(self, repository: WatchedRepository, records: WatchRecords, journal: Journal, runner: Runner) -> None:
        self._repository = repository
        self._records = records
        self._journal = journal
        self._runner = runner
        self._retry_at: dict[str, float] = {}  # For a verdict that an outage cut off.

    async def consider(self, pull: TopicDetails) -> bool:
        """For an open pull request of no known run. Returns False as long as it has to be considered again."""
        repository = self._repository
        topic = pull.topic
        if has_sections(pull.body) and await repository.trusts(pull.author):  # It is a run's, and was judged there.
            return True
        task_name = f"{repository.name} {topic.number}"
        if self._runner.has_task(task_name):
            return False
        comments = await repository.forge.comments(topic)
        details = await repository.forge.get_pull_request(topic.number)
        request = await self._request(pull, details, comments)
        if not request or self._records.get(f"judged-{topic.number}") == request:
            return True
        if time.monotonic() < self._retry_at.get(request, 0):
            return False
        self._retry_at[request] = time.monotonic() + _RETRY_SECONDS
        self._runner.start_task(task_name, self._judge(topic, details, request))
        return False

    async def _request(self, pull: TopicDetails, details: PullRequestDetails, comments: Sequence[ForgeComment]) -> str:
        """What a verdict would answer. Empty if none is wanted."""
        repository = self._repository
        commands = await repository.trusted_commands(comments)
        if commands and commands[-1].verb != "verify":
            name = "misplaced" if commands[-1].verb == "misplaced" else "not_ours"
            await repository.reply(pull.topic, comments, commands[-1].comment.id, name)
        asked = next((command.comment for command in reversed(commands) if command.verb == "verify"), None)
        if await repository.trusts(pull.author):
            return (
                f"{pull.topic.number} {details.head} {details.target} {asked and asked.id}"
                if asked or repository.settings.watch_verify
                else ""
            )
        if not asked or self._records.get(f"judged-{pull.topic.number}") == asked.id:
            return ""
        # A stranger's code runs only as a trusted person saw it. The time is read after the head.
        since = await repository.forge.topics_updated_since(asked.created_at)
        latest = max((item.updated_at for item in since if item.topic == pull.topic), default=asked.created_at)
        if latest > asked.created_at + repository.forge.time_slack:
            await repository.reply(pull.topic, comments, asked.id, "changed", user=asked.author, again="/pawl verify")
            return ""
        return asked.id

    async def _judge(self, topic: Topic, details: PullRequestDetails, request: str) -> None:
        repository = self._repository
        refs = f"refs/pawl/watch/pull-{topic.number}"
        try:
            async with self._runner.slots:
                verdict = await self._verdict(topic, details, refs)
            problem = environment_problem(verdict)
        except TransientError:
            raise
        except PawlError as error:
            verdict, problem = None, str(error)
        finally:
            for side in ("head", "base"):
                repository.git.git("update-ref", "-d", f"{refs}/{side}")

        if verdict and not problem:
            summary = headline(verdict)
            text = repository.public_text(f"{verdict_markdown(verdict)}\n\nThis is about {details.head}.")
        else:
            summary = "There is no verdict."
            text = repository.reply_text("not_judged", commit=details.head, problem=problem)
        await repository.forge.set_status(
            details.head, "gate", bool(verdict and verdict.passed and not problem), summary
        )
        await repository.own_comments.keep_current(topic, await repository.forge.comments(topic), "verdict", text)
        self._records.put(f"judged-{topic.number}", request)
        del self._retry_at[request]
        repository.log(f"pull request {topic.number} at {details.head[:10]}: {summary}")

    async def _verdict(self, topic: Topic, details: PullRequestDetails, refs: str) -> Verdict:
        repository = self._repository
        await repository.remote.fetch_refs(f"+{repository.forge.pull_request_ref.format(topic.number)}:{refs}/head")
        base = await repository.remote.fetch(details.target, f"{refs}/base")
        verification = Verification(repository.git, f"{base}...", details.head)
        settings = verification.load_settings(repository.options.flags, repository.project_file_text(repository.tip))
        return await verification.judge(settings, self._journal.home, announce_nothing, lambda line: None)
