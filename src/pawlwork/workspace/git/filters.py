"""Runs the user's own filters, such as Git LFS and git-crypt, in a tree whose files may be an agent's.

Git would take a file's filter from the tree's .gitattributes, and start it among the tree's scripts. Here each
file's filter is fixed in `info/attributes`, which outranks the tree, and it starts in a copy of the base.
"""

import os
import re
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workspace.filesystem import is_inside
from pawlwork.workspace.git.command import Git, GitError, index_rows, literal_pattern, path_list, quoted

if TYPE_CHECKING:
    from pawlwork.workspace.git.repository import Repository, TreeFiles

LFS = "lfs"
_GIT_CRYPT = re.compile(r"git-crypt(-.+)?")  # One filter for each key.
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_CIPHERTEXT = b"\0GITCRYPT\0"
_CIPHERTEXT_HEADER_BYTES = 22
_NO_FILTER = ("unspecified", "unset", "set")
_MAX_ATTRIBUTES_LINE_BYTES = 2047  # Git passes over a longer one.
_SHA256_LENGTH = 64


class FilterError(PawlError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"A git filter failed ({cause}). Mend it so that `git add` and `git checkout` work.")
        self.cause = cause


def is_known(name: str) -> bool:
    """These two only store a file in another form, so a change may turn them on for more files."""
    return name == LFS or is_git_crypt(name)


def is_git_crypt(name: str | None) -> bool:
    return bool(name and _GIT_CRYPT.fullmatch(name))


def is_in_stored_form(file: Path) -> bool:
    """Whether it is an LFS pointer, or git-crypt's ciphertext."""
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:
        return opened.read(len(_LFS_POINTER)).startswith((_LFS_POINTER, _CIPHERTEXT))


def advice_on_missing(name: str) -> str:
    if name == LFS:
        return "run `git lfs install`"
    if is_known(name):
        return "run `git-crypt unlock`"
    return f"set filter.{name}.clean in git's configuration, to `cat` if the file may be stored as it is"


def filters_named(git: Git, paths: Collection[str], *options: str) -> dict[str, str]:
    """The filter that the attributes give to each path that has one. This runs none of them."""
    if not paths:
        return {}
    listed = git.raw("check-attr", *options, "-z", "--stdin", "filter", stdin=path_list(paths))
    fields = os.fsdecode(listed).split("\0")[:-1]
    return {path: name for path, name in zip(fields[::3], fields[2::3], strict=True) if name not in _NO_FILTER}


@dataclass(frozen=True)
class GitFilters:
    repository: "Repository"
    base: str | None  # Its attributes and scripts are trusted. None stands for the checkout's HEAD.
    scripts: str | None = None  # An earlier commit to take the scripts from, where `base` is itself being judged.

    @cached_property
    def base_files(self) -> "TreeFiles":
        if self.base is None:
            return self.repository.head_files()
        return self.repository.files(self.repository.tree_of(self.base))

    def can_clean(self, name: str) -> bool:
        return bool(self._command(name, "process") or self._command(name, "clean"))

    def can_smudge(self, name: str) -> bool:
        return bool(self._command(name, "process") or self._command(name, "smudge"))

    @property
    def lfs_skips_downloads(self) -> bool:
        is_skipped_now = os.environ.get("GIT_LFS_SKIP_SMUDGE", "").lower() in ("1", "true", "on", "yes")
        return is_skipped_now or "--skip" in self._command(LFS, "process") + self._command(LFS, "smudge")

    def _command(self, name: str, step: str) -> str:
        return self.repository.settings.get(f"filter.{name}.{step}", "")

    def named_by(self, files: "TreeFiles", paths: Collection[str]) -> dict[str, str]:
        """What a tree's attributes, together with the user's own, give to the paths."""
        if not paths or not (files.mentions_filter or self._user_names_a_filter):
            return {}
        with tempfile.TemporaryDirectory() as folder:
            git = self.repository.git_for(Path(folder), Path(folder, "index"))
            git.raw("update-index", "-z", "--index-info", stdin=index_rows(files.attributes))
            return filters_named(git, paths, "--cached")

    @cached_property
    def _user_names_a_filter(self) -> bool:
        configuration = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
        personal = Path(self.repository.settings.get("core.attributesfile", configuration / "git/attributes"))
        files = [self._own_attributes, personal.expanduser(), Path("/etc/gitattributes")]
        return any(file.is_file() and b"filter=" in file.read_bytes() for file in files)

    @property
    def _own_attributes(self) -> Path:
        return self.repository.git.folder / "info/attributes"

    def allowed(self, named: Mapping[str, str]) -> dict[str, str]:
        """Of the filters that some tree's attributes name, those that are set up and may run."""
        in_base = self.named_by(self.base_files, [path for path, name in named.items() if not is_known(name)])
        trusted = {path: name for path, name in named.items() if is_known(name) or in_base.get(path) == name}
        return {path: name for path, name in trusted.items() if self.can_clean(name) or self.can_smudge(name)}

    def copies_of_secrets(self, root: Path, paths: Collection[str]) -> dict[str, str]:
        """For each of the files that has just the clear text of one that git-crypt holds in the base, that one."""
        if not paths or not any(map(is_git_crypt, self.repository.git.filters)):
            return {}
        base = self.base_files
        named = self.named_by(base, base.entries)
        secrets = self.allowed({path: name for path, name in named.items() if is_git_crypt(name)})
        feed = "\n".join(base.entries[path].hash for path in secrets).encode()
        sizes = self.repository.git.raw("cat-file", "--batch-check=%(objectsize)", stdin=feed).split()
        by_size: dict[int, list[str]] = defaultdict(list)
        for path in paths:
            by_size[(root / path).stat().st_size].append(path)
        by_size.pop(0, None)

        copies = {}
        for secret, size in zip(secrets, sizes, strict=True):
            for path in by_size.get(int(size) - _CIPHERTEXT_HEADER_BYTES, []):
                with self.applied(self.repository.checkout, {secret: secrets[secret]}) as git:
                    clear = git.raw("cat-file", "--filters", f"--path={secret}", base.entries[secret].hash)
                if clear == (root / path).read_bytes():
                    copies[path] = secret
        return copies

    @contextmanager
    def applied(self, git: Git, named: Mapping[str, str], *, all_of_lfs: bool = False) -> Iterator[Git]:
        """`git`, with these filters for these paths and no other. `all_of_lfs` lifts what limits LFS's downloads."""
        if not named:
            yield git
            return
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            drivers = {name: f"pawl-{number}" for number, name in enumerate(sorted(set(named.values())))}
            self._make_common_folder(folder / "common", {path: drivers[name] for path, name in named.items()})
            # A pointer that stays is reported by its path, which a failed checkout would not be.
            settings = [*git.settings, "lfs.skipDownloadErrors=true"]
            if all_of_lfs:
                settings += ["lfs.fetchInclude=", "lfs.fetchExclude="]
            for name, driver in drivers.items():
                self._make_working_folder(folder / driver, name)
                settings.append(f"filter.{driver}.required=true")  # Or git would store the clear text.
                for step, command in self._commands(name, folder / driver, all_of_lfs).items():
                    settings.append(f"filter.{driver}.{step}={command}")
            try:
                yield replace(git, common=folder / "common", settings=tuple(settings))
            except GitError as error:
                if error.is_disk_full or not re.search(r"filter '?pawl-\d|external filter|subprocess", error.stderr):
                    raise
                raise FilterError(_cause(error.stderr, drivers)) from None

    def settings_for_user_shell(self, folder: Path) -> dict[str, str]:
        """So that a person's own git, in an agent's tree, also runs the base's scripts. These are put in `folder`."""
        settings: dict[str, str] = {}
        for number, name in enumerate(self.repository.git.filters):
            if not is_known(name):
                self._make_working_folder(folder / str(number), name)
                commands = self._commands(name, folder / str(number), all_of_lfs=False)
                settings |= {f"filter.{name}.{step}": command for step, command in commands.items()}
        return settings

    def _commands(self, name: str, folder: Path, all_of_lfs: bool) -> dict[str, str]:
        place = shlex.quote(str(folder))
        git_folder = shlex.quote(str(self.repository.checkout.folder))
        start = f"cd {place} || exit; unset GIT_INDEX_FILE GIT_COMMON_DIR; "
        start += f"export GIT_DIR={git_folder} GIT_WORK_TREE={place}; "
        if process := self._command(name, "process"):
            commands = {"process": process}
        else:
            commands = {step: self._command(name, step) or "cat" for step in ("clean", "smudge")}
            start = start.replace("%", "%%")  # In these two, git expands %f.
        if name == LFS and all_of_lfs:
            start += "unset GIT_LFS_SKIP_SMUDGE; "
            commands = {step: command.replace(" --skip", "") for step, command in commands.items()}
        return {step: start + command for step, command in commands.items()}

    def _make_common_folder(self, folder: Path, drivers: Mapping[str, str]) -> None:
        """The repository's objects and settings, with other attributes."""
        real = self.repository.git.folder
        for name in ("info", "refs"):
            (folder / name).mkdir(parents=True)
        for name in ("objects", "shallow"):
            (folder / name).symlink_to(real / name)

        settings = ""
        for name in ("config", "config.worktree"):
            settings += f"[include]\npath = {quoted(str(real / name))}\n"
        if len(self.base_files.tree) == _SHA256_LENGTH:  # Git reads the format before it follows an include.
            settings += "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
        (folder / "config").write_bytes(os.fsencode(settings))

        lines = [self._own_attributes.read_bytes()] if self._own_attributes.is_file() else []
        lines.append(b"* !filter")
        for path, driver in drivers.items():
            line = os.fsencode(f"{quoted(literal_pattern(path))} filter={driver}")
            if len(line) > _MAX_ATTRIBUTES_LINE_BYTES:
                raise FilterError(f"the path {one_line(path, 60)} is too long")
            lines.append(line)
        (folder / "info/attributes").write_bytes(b"\n".join(lines) + b"\n")

    def _make_working_folder(self, folder: Path, name: str) -> None:
        """What the filter may read or run: files of the base, and what the checkout has beside them."""
        folder.mkdir()
        files = self.repository.files(self.repository.tree_of(self.scripts)) if self.scripts else self.base_files
        entries = files.entries
        commands = " ".join(self._command(name, step) for step in ("clean", "smudge", "process"))
        words = {os.path.normpath(word).lstrip("/") for word in re.findall(r"[\w./+@-]+", commands)}
        if is_known(name) and not words & entries.keys():
            # LFS cuts a file short if it finds a small one of that name in its own folder.
            wanted = {".lfsconfig"} & entries.keys()
        elif _names_a_part_of(entries, commands):
            wanted = set(entries)
        else:
            wanted = {path for path in entries if "/" not in path}
        if wanted:
            git = self.repository.git_for(folder, folder.with_suffix(".index"))
            git.raw("update-index", "-z", "--index-info", stdin=index_rows({path: entries[path] for path in wanted}))
            git("checkout-index", "--all")
        if not is_known(name):
            self._link_to_checkout(folder, words)

    def _link_to_checkout(self, folder: Path, words: Collection[str]) -> None:
        """Such as a virtual environment, a key, or a script that was never committed."""
        root, checkout = self.repository.root, self.repository.checkout
        ignored = checkout.records("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        named = [word for word in sorted(words) if word and ".." not in word and os.path.lexists(root / word)]
        untracked = [word for word in named if not checkout.records("ls-files", "--", f":(literal){word}")]
        for path in [".git", *ignored, *untracked]:
            link = folder / path
            if is_inside(link.parent, folder) and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(root / path)


def _names_a_part_of(paths: Collection[str], commands: str) -> bool:
    """By a top folder's or file's name, as `./tools/f.sh` and `python -m tools.f` do."""
    top_names = {path.partition("/")[0] for path in paths}
    words = re.findall(r"[\w.+@-]+", commands) + re.findall(r"[\w-]+", commands)
    return not top_names.isdisjoint(words)


def _cause(stderr: str, drivers: Mapping[str, str]) -> str:
    """Without git's quoting of the whole command, and with the filters' own names."""
    cause = " ".join(line for line in stderr.splitlines() if "GIT_WORK_TREE=" not in line)
    names = {driver: name for name, driver in drivers.items()}
    cause = re.sub(r"pawl-\d+\b", lambda found: names.get(found[0], found[0]), cause)
    return one_line(cause, 300).rstrip(".") or "it gave no reason"
