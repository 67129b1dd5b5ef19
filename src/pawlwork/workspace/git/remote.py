"""A remote of the user's repository. One branch at a time is fetched or pushed, and never with force."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pawlwork.errors import PawlError, TransientError
from pawlwork.redaction import redact
from pawlwork.text import one_line
from pawlwork.workspace.git.command import GitError, invocation
from pawlwork.workspace.git.filters import LFS, GitFilters
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.process.host_command import run_on_host

_SECONDS = 600
_LOGIN = re.compile(r"://[^/\s]*@")  # A token can stand where the user's name does, which git quotes.
_TURNED_AWAY = re.compile(r"Authentication failed|could not read (Username|Password)")
_FOR_GOOD = re.compile(r"returned error: 4|not found|does not appear to be|denied|protected|not allowed", re.I)
_HELPER = '!f() { echo username=x-access-token; echo "password=$PAWL_GIT_TOKEN"; }; f'


class PushRejected(PawlError):
    """The remote's branch has a commit that ours lacks."""


class RemoteUnavailable(GitError, TransientError):
    pass


def _configured(repository: Repository, key: str) -> str:
    return repository.checkout("config", "--get", key, ok=(0, 1))


def current_branch(repository: Repository) -> str:
    return repository.checkout("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix("refs/heads/")


def upstream_name(repository: Repository, branch: str) -> str:
    """What the remote calls a local branch."""
    return _configured(repository, f"branch.{branch}.merge").removeprefix("refs/heads/") or branch


def default_remote(repository: Repository, branch: str) -> str | None:
    names = repository.checkout("remote").splitlines()
    wanted = [_configured(repository, f"branch.{branch}.remote"), "origin", *(names if len(names) == 1 else [])]
    return next((name for name in wanted if name in names), None)


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str
    site: str = ""  # Only to this address is the token given.
    token: str = field(default="", repr=False)

    @property
    def urls(self) -> list[str]:
        """As git rewrites it, and as it is written. Empty if there is no such remote."""
        written = _configured(self.repository, f"remote.{self.name}.url")
        return [self.repository.checkout("remote", "get-url", "--", self.name), written] if written else []

    def with_url(self, url: str) -> "Remote":
        """For an address that is no remote yet."""
        return replace(self, name=url)

    def add(self, url: str) -> None:
        self.repository.checkout("remote", "add", "--", self.name, url)

    async def branch_tips(self, *branches: str) -> dict[str, str]:
        """Of those that the remote has, or of all if none is named."""
        listed = await self._talk("ls-remote", "--heads", "--", self.name, *(f"refs/heads/{each}" for each in branches))
        return {name: commit for commit, name in re.findall(r"(?m)^(\w+)\trefs/heads/(.+)$", listed)}

    async def fetch(self, branch: str, ref: str) -> str:
        """Into a ref of the run's own. The user's remote-tracking branches stay as they are."""
        await self.fetch_refs(f"+refs/heads/{branch}:{ref}")
        commit = self.repository.git("rev-parse", ref)
        await self.fetch_large_files(commit)
        return commit

    async def fetch_refs(self, *refspecs: str) -> None:
        options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
        await self._talk("fetch", *options, "--no-auto-gc", "--no-prune", "--", self.name, *refspecs)

    async def fetch_shallow(self, revision: str) -> str:
        """One commit, without its history."""
        await self._talk("fetch", "--quiet", "--no-tags", "--depth=1", "--", self.name, revision)
        return self.repository.checkout("rev-parse", "FETCH_HEAD^{commit}")

    async def push(self, commit: str, branch: str, dry_run: bool = False) -> None:
        await self.push_ref(commit, f"refs/heads/{branch}", dry_run)

    async def push_ref(self, commit: str, ref: str, dry_run: bool = False) -> None:
        if not dry_run and self._uses_lfs(commit):  # As LFS's own pre-push hook would, and so before the ref.
            await self._talk("lfs", "push", "--", self.name, commit)
        options = ["--quiet", "--no-follow-tags", "--no-recurse-submodules", *["--dry-run"] * dry_run]
        await self._talk("push", *options, "--", self.name, f"{commit}:{ref}")

    async def fetch_large_files(self, *commits: str) -> None:
        """With the token, which LFS's filter lacks. What is still missing is reported where it is needed."""
        wanted = [commit for commit in dict.fromkeys(commits) if self._uses_lfs(commit)]
        if wanted and not GitFilters(self.repository, None).lfs_skips_downloads:
            with suppress(GitError):
                await self._talk("lfs", "fetch", "--", self.name, *wanted)

    def _uses_lfs(self, commit: str) -> bool:
        filters = GitFilters(self.repository, commit)
        if not filters.can_clean(LFS):
            return False
        if any(self.repository.git.folder.glob("lfs/objects/*")):  # An earlier commit may have had such a file.
            return True
        return LFS in filters.named_by(filters.base_files, filters.base_files.entries).values()

    async def _talk(self, *arguments: str) -> str:
        settings = [f"remote.{self.name}.mirror=false", "advice.pushUpdateRejected=false"]
        if self.token:  # The empty value keeps the user's own helpers from storing it.
            settings += [f"credential.{self.site}.helper=", f"credential.{self.site}.helper={_HELPER}"]
        options = [word for setting in settings for word in ("-c", setting)]
        folder = f"--git-dir={self.repository.checkout.folder}"
        argv, environment = invocation([folder, *options, *arguments], {"PAWL_GIT_TOKEN": self.token})
        ran = await run_on_host(shlex.join(argv), cwd=self.repository.root, environment=environment, timeout=_SECONDS)
        if re.search(r"\((fetch first|non-fast-forward)\)", ran.output):
            raise PushRejected("Someone pushed to the branch meanwhile.")
        if not ran.succeeded:
            said = redact(_LOGIN.sub("://", ran.output), [self.token])
            cause = one_line(said, 400).rstrip(".") or ran.exit_description
            advice = " Check the token, and any login in the remote's address." if _TURNED_AWAY.search(said) else ""
            kind = GitError if advice or _FOR_GOOD.search(said) else RemoteUnavailable
            verb = " ".join(arguments[:2]) if arguments[0] == "lfs" else arguments[0]
            raise kind(f"`git {verb} {self.name}` failed: {cause}.{advice}")
        return ran.output
