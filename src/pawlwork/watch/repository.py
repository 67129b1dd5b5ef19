"""A watched repository: its files on this machine, its forge, its settings, and whom it trusts."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pawlwork.config.loader import load_settings
from pawlwork.config.settings import Settings
from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError
from pawlwork.forge.address import parse_remote_url
from pawlwork.forge.own_comments import OwnComments
from pawlwork.forge.values import ForgeComment, ForgeProject, Topic
from pawlwork.home import PROJECT_FILE
from pawlwork.redaction import find_secrets
from pawlwork.templates import render
from pawlwork.watch.commands import Command, parse_command
from pawlwork.workflows.delivery.publish.destination import ForgeConnection, open_forge_connection, require_project
from pawlwork.workflows.delivery.publish.public_text import public_text
from pawlwork.workflows.delivery.snapshots.snapshot_sync import ensure_clone
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import WATCHED_BRANCH_REF

Log = Callable[[str], None]


class WatchOptions(NamedTuple):
    flags: Mapping[str, object]
    auto_approve: bool
    in_cluster: bool


class WatchedRepository:
    def __init__(
        self,
        git: Repository,
        connection: ForgeConnection,
        project: ForgeProject,
        journal: Journal,
        options: WatchOptions,
        log: Log,
    ) -> None:
        self.git = git
        self.forge = connection.forge
        self.remote = connection.remote
        self.project = project
        self.options = options
        self.name = f"{connection.site.host}/{self.forge.repository}".lower()
        self.own_comments = OwnComments(self.forge)
        self.tip = ""  # Of the default branch, as last fetched.
        self.settings = Settings()
        self._journal = journal
        self._log = log
        self._reported_authors: set[str] = set()

    @classmethod
    async def open(cls, source: str, journal: Journal, options: WatchOptions, log: Log) -> "WatchedRepository":
        """`source` is a checkout's folder, or an address to clone."""
        address = None if Path(source).is_dir() else parse_remote_url(source)
        if address and address.web:
            url = re.sub(r"(?<=://)[^/]*@", "", source) if source.startswith("http") else source
            folder = journal.home / "watched" / hashlib.sha256(url.encode()).hexdigest()[:12]
            git = ensure_clone(folder / address.repository.partition("/")[2], url)
        else:
            git = Repository.find(Path(source).absolute())
        settings = load_settings(git.root, options.flags)
        connection = await open_forge_connection(git, settings.model_copy(update={"create_repo": False}))
        journal.redactor.add_secrets(find_secrets([("token", connection.remote.token)]))
        repository = cls(git, connection, await require_project(connection), journal, options, log)
        await repository.own_comments.login()
        await repository.follow_default_branch()
        return repository

    def log(self, line: str) -> None:
        self._log(f"{self.forge.repository}: {line}")

    async def follow_default_branch(self) -> None:
        branch = self.project.default_branch
        if (await self.remote.branch_tips(branch)).get(branch) != self.tip:
            tip = await self.remote.fetch(branch, WATCHED_BRANCH_REF)
            try:
                self.settings = self._load_settings(tip)
            except PawlError as error:
                if not self.tip:
                    raise
                self.log(f"{error} Until then, the earlier settings hold.")
            self.tip = tip

    def _load_settings(self, commit: str) -> Settings:
        settings = load_settings(self.git.root, self.options.flags, self.project_file_text(commit))
        follows = "follow" not in settings.model_fields_set or settings.follow
        return settings.model_copy(update={"pr": True, "follow": follows})

    def project_file_text(self, commit: str) -> str | None:
        """None for a checkout, whose own file counts. A clone has no files, so the default branch's does."""
        if self.git.head():
            return None
        return self.git.files(self.git.tree_of(commit)).text(PROJECT_FILE) or ""

    async def trusts(self, user: str) -> bool:
        is_trusted = await self.forge.trusts(user, self.settings.trusted_users)
        if is_trusted is None and user not in self._reported_authors:
            self._reported_authors.add(user)
            self.log(f"{user} is ignored, since this token cannot tell whether they may write. See trusted_users.")
        return bool(is_trusted)

    async def trusted_commands(self, comments: Sequence[ForgeComment]) -> list[Command]:
        """From the oldest to the newest. A forge lists reviews after the conversation."""
        commands = filter(None, map(parse_command, sorted(comments, key=lambda comment: comment.created_at)))
        return [command for command in commands if await self.trusts(command.comment.author)]

    async def reply(self, topic: Topic, comments: Sequence[ForgeComment], to: str, name: str, **values: object) -> None:
        """`name` is one of the replies in `prompts/replies.md`. What has the key `to` is answered only once."""
        await self.own_comments.post_once(topic, comments, f"reply-{to}", self.reply_text(name, **values))

    def reply_text(self, name: str, **values: object) -> str:
        return self.public_text(render(__package__, "replies", name=name, **values))

    def public_text(self, text: str) -> str:
        return public_text(text, self._journal, str(self.git.root))
