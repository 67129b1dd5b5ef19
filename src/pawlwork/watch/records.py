"""What the watcher remembers about a repository, in the journal."""

import secrets
from datetime import datetime

from pydantic import BaseModel

from pawlwork.engine.journal import Journal
from pawlwork.forge.values import Topic

_SAVE = "INSERT INTO watched VALUES (?, ?, ?) ON CONFLICT (repository, key) DO UPDATE SET value = excluded.value"


class IssueRecord(BaseModel):
    issue: int
    run_id: str
    started_by: str
    goal: str = ""  # Until the run is made.
    problem: str = ""  # Why it could not be made.
    pull_request: int | None = None
    handled: list[str] = []  # The commands that have had their effect or their reply.
    attempted: str = ""  # The command that was last begun.
    shown: str = ""  # A digest of what the status comments say.
    notified: str = ""  # The same for what `notify` was last told.
    woken_for: str = ""  # What the run was last sent to look at on its pull request.
    over_since: datetime | None = None  # When its files were removed. It is then no longer looked at.
    is_deleted: bool = False  # Its run has left the journal. The record stays, so that the issue gets no second one.

    @property
    def topics(self) -> list[Topic]:
        pull_requests = [Topic(self.pull_request, is_pull_request=True)] if self.pull_request else []
        return [Topic(self.issue), *pull_requests]


class WatchRecords:
    """Only the watcher that holds the repository's lock may use this."""

    def __init__(self, journal: Journal, repository: str) -> None:
        self._journal = journal
        self._repository = repository
        rows = journal.query("SELECT value FROM watched WHERE repository = ? AND key LIKE 'issue-%'", repository)
        records = [IssueRecord.model_validate_json(journal.redactor.unseal(value)) for (value,) in rows]
        self.issues = {record.issue: record for record in sorted(records, key=lambda record: record.issue)}

    @property
    def active(self) -> list[IssueRecord]:
        return [record for record in self.issues.values() if not record.over_since]

    def record_of(self, topic: Topic) -> IssueRecord | None:
        if not topic.is_pull_request:
            return self.issues.get(topic.number)
        return next((record for record in self.issues.values() if record.pull_request == topic.number), None)

    def save(self, record: IssueRecord) -> None:
        self.issues[record.issue] = record
        sealed = record.model_copy(update={"goal": self._journal.redactor.seal(record.goal)})
        self.put(f"issue-{record.issue}", sealed.model_dump_json())

    def get(self, key: str) -> str | None:
        rows = self._journal.query("SELECT value FROM watched WHERE repository = ? AND key = ?", self._repository, key)
        return rows[0][0] if rows else None

    def put(self, key: str, value: str) -> None:
        self._journal.query(_SAVE, self._repository, key, value)

    @property
    def identity(self) -> str:
        """It tells this journal from that of a watcher elsewhere."""
        identity = self.get("identity")
        if not identity:
            identity = secrets.token_hex(16)
            self.put("identity", identity)
        return identity
