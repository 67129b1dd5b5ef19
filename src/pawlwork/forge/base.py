"""The interface to one repository on a forge, and what is the same for every forge."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, ClassVar

from pawlwork.errors import PawlError, Unavailable
from pawlwork.forge.client import ForgeClient, ForgeRefusal, download_log
from pawlwork.forge.site import ForgeSite, ForgeToken, hostname_of
from pawlwork.forge.values import CiJob, ForgeComment, ForgeProject, Labelling, PullRequestDetails, Topic, TopicDetails
from pawlwork.text import one_line

OWN_STATUS_PREFIX = "pawlwork/"
_MAX_STATUS_CHARACTERS = 140


class Forge(ABC):
    display_name: ClassVar[str]
    api_path: ClassVar[str]  # Where a self-hosted server has its API, below its web address.
    compare_path: ClassVar[str]  # Where a repository's page compares two branches.
    pull_request_ref: ClassVar[str]  # The git ref with the head of a pull request, whose number fills it in.
    settle_seconds: ClassVar[float] = 2  # For so long after a topic is updated, another update may not change its time.
    time_slack: ClassVar[timedelta] = timedelta(0)  # How much later than an event its topic may say it was updated.
    has_subgroups: ClassVar[bool] = False  # Whether a repository's path can be longer than OWNER/NAME.
    has_app_tokens: ClassVar[bool] = False  # Whether a token can belong to no user.
    headers: ClassVar[Mapping[str, str]]  # Sent with every call.
    page_size: ClassVar[Mapping[str, int]]  # The query parameter that asks for the largest pages.
    ssh_hosts: ClassVar[Mapping[str, str]] = {}  # The web host for each SSH host of the public service.

    def __init__(self, api: ForgeClient, repository: str) -> None:
        self.api = api
        self.repository = repository
        self._write_access: dict[str, bool | None] = {}

    # Detection

    @classmethod
    def known_site(cls, web: str, wanted_kind: str | None) -> ForgeSite | None:
        """The site, if its host name or the environment shows that it runs this forge. This sends no request."""
        return None

    @classmethod
    @abstractmethod
    async def is_running_at(cls, web: str) -> bool:
        """Ask a server, without a token, whether it runs this forge."""

    @classmethod
    def url_from_environment(cls) -> str | None:
        """The web address of the server that the user's environment variables name."""
        return None

    # Tokens

    @classmethod
    @abstractmethod
    def token_variables(cls, site: ForgeSite) -> tuple[str, ...]:
        """The environment variables whose token may be sent to this site, best first."""

    @classmethod
    def token_from_login(cls, site: ForgeSite) -> ForgeToken | None:
        """The token that the forge's own command-line tool has stored."""
        return None

    @classmethod
    def missing_token_advice(cls, site: ForgeSite) -> str:
        return f"Set {cls.token_variables(site)[0]}."

    # The user and the repository

    @abstractmethod
    async def current_user(self) -> str: ...

    @abstractmethod
    async def get_project(self) -> ForgeProject | None: ...

    @abstractmethod
    async def create_private_project(self) -> ForgeProject: ...

    def forget_write_access(self) -> None:
        self._write_access.clear()

    async def trusts(self, user: str, trusted_users: Iterable[str]) -> bool | None:
        """None if the user is not among those named, and the token may not ask about them."""
        return user.lower() in map(str.lower, trusted_users) or (bool(user) and await self.can_write(user))

    async def can_write(self, user: str) -> bool | None:
        """Whether a user has write access. None if the token may not ask."""
        if user not in self._write_access:
            try:
                self._write_access[user] = await self._fetch_write_access(user)
            except ForgeRefusal as refusal:
                if refusal.status != 403:
                    raise
                self._write_access[user] = None
        return self._write_access[user]

    @abstractmethod
    async def _fetch_write_access(self, user: str) -> bool | None: ...

    # Pull requests

    @abstractmethod
    async def find_pull_request(self, branch: str) -> PullRequestDetails | None:
        """The newest pull request from that branch, whether it is open or not."""

    async def open_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails:
        try:
            return await self._create_draft(branch, base, title, body)
        except (ForgeRefusal, Unavailable) as error:
            # The response may have been lost, or someone may have opened the pull request first.
            may_exist = isinstance(error, Unavailable) or error.status in (409, 422)
            if may_exist:
                existing = await self.find_pull_request(branch)
                if existing:
                    return existing
            raise

    @abstractmethod
    async def _create_draft(self, branch: str, base: str, title: str, body: str) -> PullRequestDetails: ...

    @abstractmethod
    async def get_pull_request(self, number: int) -> PullRequestDetails: ...

    @abstractmethod
    async def set_title(self, number: int, title: str) -> None: ...

    @abstractmethod
    async def set_description(self, number: int, body: str) -> None: ...

    # CI

    async def set_status(self, commit: str, name: str, passed: bool, summary: str) -> None:
        await self._post_status(commit, OWN_STATUS_PREFIX + name, passed, one_line(summary, _MAX_STATUS_CHARACTERS))

    @abstractmethod
    async def _post_status(self, commit: str, name: str, passed: bool, summary: str) -> None: ...

    @abstractmethod
    async def ci_jobs(self, commit: str) -> list[CiJob]:
        """The latest result of each job on exactly this commit, without Pawlwork's own statuses."""

    async def job_log(self, job: CiJob) -> str:
        """Empty if the log has expired or is kept elsewhere. A status's link is followed only on the forge's host."""
        with suppress(Unavailable):
            if job.log_id:
                url = f"{self.api.root}{self._repository_path}{self._log_path(job.log_id)}"
                return await download_log(url, self.api.headers)
            if job.url.startswith("http") and hostname_of(job.url) == hostname_of(self.api.root):
                return await download_log(job.url)
        return ""

    @abstractmethod
    def _log_path(self, log_id: int) -> str: ...

    # Issues, and what they share with pull requests

    async def get_issue(self, number: int) -> TopicDetails:
        data = await self.api.get(f"{self._repository_path}/issues/{number}", absent=[404, 410])
        if not data:
            raise PawlError(f"{self.repository} has no issue {number} that the token may read. Check the number.")
        issue = self._read_issue(data)
        if issue.topic.is_pull_request:
            raise PawlError(f"Number {number} of {self.repository} is a pull request. Give an issue's.")
        return issue

    @abstractmethod
    def _read_issue(self, data: Any) -> TopicDetails: ...

    @abstractmethod
    async def topics_updated_since(self, moment: datetime) -> list[TopicDetails]:
        """Open and closed ones."""

    @abstractmethod
    async def issues_labelled(self, label: str) -> list[TopicDetails]:
        """The open ones. A forge that has no such label may give all."""

    @abstractmethod
    async def last_labelling(self, issue: int, label: str) -> Labelling | None: ...

    # Comments

    @abstractmethod
    async def comments(self, topic: Topic) -> list[ForgeComment]:
        """All that was written there, in reviews too, except the text of an approval."""

    @abstractmethod
    async def post_comment(self, topic: Topic, text: str, reply_to: str = "") -> None: ...

    @abstractmethod
    async def edit_comment(self, topic: Topic, comment: ForgeComment, text: str) -> None: ...

    # Lists

    @property
    @abstractmethod
    def _repository_path(self) -> str: ...

    async def _list(self, path: str, key: str | None = None, **query: str) -> list[Any]:
        """The items on all pages of one of the repository's lists."""
        items = []
        async for page in self.api.pages(self._repository_path + path, key, {**query, **self.page_size}):
            items += page
        return items

    async def _list_if_allowed(self, path: str, key: str | None = None, **query: str) -> list[Any] | None:
        """None if the server lacks the feature, or the token lacks the permission."""
        try:
            return await self._list(path, key, **query)
        except ForgeRefusal as refusal:
            if refusal.status in (403, 404):
                return None
            raise
