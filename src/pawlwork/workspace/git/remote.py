"""A remote of the user's repository. One branch at a time is fetched or pushed, and a push is never forced."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pawlwork.errors import PawlError, TransientError
from pawlwork.redaction import redact
from pawlwork.text import one_line
from pawlwork.workspace.git.command import GitError, config_options, git_argv, git_environment
from pawlwork.workspace.git.filters import LFS, GitFilters
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.process.host_command import HostCommandResult, run_on_host

_TIMEOUT_SECONDS = 600
_URL_CREDENTIALS = re.compile(r"://[^/\s]*@")  # A token can take the place of the user name, which git prints.
_NOT_FAST_FORWARD = re.compile(r"\((fetch first|non-fast-forward)\)")
_AUTHENTICATION_FAILURE = re.compile(r"Authentication failed|could not read (Username|Password)")
_PERMANENT_FAILURE = re.compile(r"returned error: 4|not found|does not appear to be|denied|protected|not allowed", re.I)
_REFUSED_PUSH = re.compile(r"\[remote rejected\].*\((?!.*(?:lock|failed to update|already exists|[Ii]nternal))(.+)\)")
_CREDENTIAL_HELPER = '!f() { echo username=x-access-token; echo "password=$PAWL_GIT_TOKEN"; }; f'


class PushRejected(PawlError):
    """The remote's branch has a commit that ours lacks."""


class RemoteUnavailable(GitError, TransientError):
    pass


def current_branch(repository: Repository) -> str:
    """Empty if HEAD is detached."""
    return repository.checkout("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix("refs/heads/")


def upstream_name(repository: Repository, branch: str) -> str:
    """The name that a local branch has on the remote."""
    return _config_value(repository, f"branch.{branch}.merge").removeprefix("refs/heads/") or branch


def default_remote(repository: Repository, branch: str) -> str | None:
    """The branch's own remote, or else `origin`, or else the only remote."""
    remotes = repository.checkout("remote").splitlines()
    for name in (_config_value(repository, f"branch.{branch}.remote"), "origin"):
        if name in remotes:
            return name
    if len(remotes) == 1:
        return remotes[0]
    return None


def _config_value(repository: Repository, key: str) -> str:
    return repository.checkout("config", "--get", key, ok=(0, 1))


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str
    site: str = ""  # The token is given only to this address.
    token: str = field(default="", repr=False)

    @property
    def urls(self) -> list[str]:
        """The URL as git rewrites it, and as it is configured. Empty if there is no such remote."""
        configured_url = _config_value(self.repository, f"remote.{self.name}.url")
        if not configured_url:
            return []
        return [self.repository.checkout("remote", "get-url", "--", self.name), configured_url]

    def with_url(self, url: str) -> "Remote":
        """For a URL that has not been added as a remote yet."""
        return replace(self, name=url)

    def add(self, url: str) -> None:
        self.repository.checkout("remote", "add", "--", self.name, url)

    async def branch_tips(self, *branches: str) -> dict[str, str]:
        """The commit of each of these branches that the remote has, or of all its branches if none is named."""
        refs = [f"refs/heads/{branch}" for branch in branches]
        output = await self._run("ls-remote", "--heads", "--", self.name, *refs)
        return {branch: commit for commit, branch in re.findall(r"(?m)^(\w+)\trefs/heads/(.+)$", output)}

    async def tip_of(self, ref: str) -> str | None:
        match = re.search(rf"(?m)^(\w+)\t{re.escape(ref)}$", await self._run("ls-remote", "--", self.name, ref))
        return match[1] if match else None

    async def delete_ref(self, ref: str) -> None:
        if await self.tip_of(ref):
            await self._run("push", "--quiet", "--", self.name, f":{ref}")

    async def fetch(self, branch: str, ref: str) -> str:
        """Fetch into a ref of the run's own, so that the user's remote-tracking branches stay as they are."""
        await self.fetch_refs(f"+refs/heads/{branch}:{ref}")
        commit = self.repository.git("rev-parse", ref)
        await self.fetch_large_files(commit)
        return commit

    async def fetch_refs(self, *refspecs: str) -> None:
        options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
        await self._run("fetch", *options, "--no-auto-gc", "--no-prune", "--", self.name, *refspecs)

    async def fetch_shallow(self, revision: str) -> str:
        """Fetch one commit without its history."""
        await self._run("fetch", "--quiet", "--no-tags", "--depth=1", "--", self.name, revision)
        return self.repository.checkout("rev-parse", "FETCH_HEAD^{commit}")

    async def fetch_large_files(self, *commits: str) -> None:
        """Fetch LFS objects with the token, which LFS's filter lacks. A missing one is reported where it is needed."""
        lfs_commits = [commit for commit in dict.fromkeys(commits) if self._uses_lfs(commit)]
        if lfs_commits and not GitFilters(self.repository, None).lfs_skips_downloads:
            with suppress(GitError):
                await self._run("lfs", "fetch", "--", self.name, *lfs_commits)

    async def push(self, commit: str, branch: str, dry_run: bool = False) -> None:
        await self.push_ref(commit, f"refs/heads/{branch}", dry_run)

    async def push_ref(self, commit: str, ref: str, dry_run: bool = False) -> None:
        options = ["--quiet", "--no-follow-tags", "--no-recurse-submodules"]
        if dry_run:
            options.append("--dry-run")
        elif self._uses_lfs(commit):  # LFS objects go before the ref, as LFS's own pre-push hook would send them.
            await self._run("lfs", "push", "--", self.name, commit)
        await self._run("push", *options, "--", self.name, f"{commit}:{ref}")

    def _uses_lfs(self, commit: str) -> bool:
        filters = GitFilters(self.repository, commit)
        if not filters.can_clean(LFS):
            return False
        if any(self.repository.git.folder.glob("lfs/objects/*")):  # An earlier commit may have had an LFS file.
            return True
        files = filters.base_files
        return LFS in filters.assigned_by(files, files.entries).values()

    async def _run(self, *arguments: str) -> str:
        """Run a git command that talks to the remote, and return its output."""
        settings = [f"remote.{self.name}.mirror=false", "advice.pushUpdateRejected=false"]
        if self.token:
            # The empty value turns off the user's own credential helpers, which would store the token.
            settings.append(f"credential.{self.site}.helper=")
            settings.append(f"credential.{self.site}.helper={_CREDENTIAL_HELPER}")
        argv = git_argv([f"--git-dir={self.repository.checkout.folder}", *config_options(settings), *arguments])
        result = await run_on_host(
            shlex.join(argv),
            cwd=self.repository.root,
            environment=git_environment({"PAWL_GIT_TOKEN": self.token}),
            timeout=_TIMEOUT_SECONDS,
        )
        if _NOT_FAST_FORWARD.search(result.output):
            raise PushRejected("Someone pushed to the branch meanwhile.")
        if not result.succeeded:
            raise self._error(arguments, result)
        return result.output

    def _error(self, arguments: tuple[str, ...], result: HostCommandResult) -> GitError:
        output = redact(_URL_CREDENTIALS.sub("://", result.output), [self.token])
        cause = one_line(output, 400).rstrip(".") or result.exit_description
        subcommand = arguments[0]
        if subcommand == "lfs":
            subcommand += f" {arguments[1]}"
        refusal = _REFUSED_PUSH.search(output)
        if refusal:
            said = re.sub(r"[-=\u2014]{3,}", "", " ".join(re.findall(r"(?m)^remote:(.*)", output)))
            reason = f"{refusal[1]}. {one_line(said, 700)}".rstrip(". ")
            return GitError(f"{self.name} refuses the push: {reason}.")
        message = f"`git {subcommand} {self.name}` failed: {cause}."
        if _AUTHENTICATION_FAILURE.search(output):
            return GitError(f"{message} Check the token, and any login in the remote's address.")
        if _PERMANENT_FAILURE.search(output):
            return GitError(message)
        return RemoteUnavailable(message)
