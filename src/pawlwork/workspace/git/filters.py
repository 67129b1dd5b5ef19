"""Runs the user's own filters, such as Git LFS and git-crypt, in a tree whose files may be an agent's.

Left to itself, git would take a file's filter from the tree's .gitattributes, and start it among the tree's scripts.
Here each file's filter is fixed in `info/attributes`, which outranks the tree, and it starts in a copy of the base.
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

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workspace.filesystem import is_inside
from pawlwork.workspace.git.command import (
    Git,
    GitError,
    literal_pattern,
    object_format_config,
    path_list,
    quoted,
    split_records,
)
from pawlwork.workspace.git.repository import Repository, set_index_entries
from pawlwork.workspace.git.tree_files import TreeFiles

LFS = "lfs"
_GIT_CRYPT = re.compile(r"git-crypt(-.+)?")  # git-crypt has one filter for each key.
_LFS_POINTER_START = b"version https://git-lfs.github.com/spec/"
_CIPHERTEXT_START = b"\0GITCRYPT\0"
_CIPHERTEXT_HEADER_BYTES = 22
_NO_FILTER_VALUES = ("unspecified", "unset", "set")
_MAX_ATTRIBUTES_LINE_BYTES = 2047  # Git ignores a longer line.
_FILTER_FAILURE = re.compile(r"filter '?pawl-\d|external filter|subprocess")

FiltersByPath = Mapping[str, str]  # The name of the filter for each path.


class FilterError(PawlError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"A git filter failed ({cause}). Fix it so that `git add` and `git checkout` work.")
        self.cause = cause


def is_storage_filter(name: str) -> bool:
    """LFS and git-crypt only store a file in another form, so a change may turn them on for more files."""
    return name == LFS or is_git_crypt(name)


def is_git_crypt(name: str | None) -> bool:
    return bool(name and _GIT_CRYPT.fullmatch(name))


def is_in_stored_form(file: Path) -> bool:
    """Whether the file is an LFS pointer or git-crypt's ciphertext."""
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as stream:
        start = stream.read(len(_LFS_POINTER_START))
    return start.startswith((_LFS_POINTER_START, _CIPHERTEXT_START))


def missing_filter_advice(name: str) -> str:
    if name == LFS:
        return "run `git lfs install`"
    if is_git_crypt(name):
        return "run `git-crypt unlock`"
    return f"set filter.{name}.clean in git's configuration, to `cat` if the file may be stored as it is"


def filters_from_attributes(git: Git, paths: Collection[str], *options: str) -> dict[str, str]:
    """The filter that the attributes assign to each path that has one. No filter is run."""
    if not paths:
        return {}
    output = git.raw("check-attr", *options, "-z", "--stdin", "filter", stdin=path_list(paths))
    fields = split_records(output)  # Triples of the path, the word "filter" and the value.
    filters = {}
    for path, name in zip(fields[::3], fields[2::3], strict=True):
        if name not in _NO_FILTER_VALUES:
            filters[path] = name
    return filters


@dataclass(frozen=True)
class GitFilters:
    repository: Repository
    base: str | None  # The commit whose attributes and scripts are trusted. None means the checkout's HEAD.
    scripts_commit: str | None = None  # An earlier commit to take the scripts from, if `base` is itself being judged.

    # Which filters apply

    @cached_property
    def base_files(self) -> TreeFiles:
        if self.base is None:
            return self.repository.head_files()
        return self.repository.files(self.repository.tree_of(self.base))

    def can_clean(self, name: str) -> bool:
        return bool(self._user_command(name, "process") or self._user_command(name, "clean"))

    def can_smudge(self, name: str) -> bool:
        return bool(self._user_command(name, "process") or self._user_command(name, "smudge"))

    def is_configured(self, name: str) -> bool:
        return self.can_clean(name) or self.can_smudge(name)

    @property
    def lfs_skips_downloads(self) -> bool:
        if os.environ.get("GIT_LFS_SKIP_SMUDGE", "").lower() in ("1", "true", "on", "yes"):
            return True
        return "--skip" in self._user_command(LFS, "process") + self._user_command(LFS, "smudge")

    def assigned_by(self, files: TreeFiles, paths: Collection[str]) -> dict[str, str]:
        """The filters that a tree's attributes, together with the user's own, assign to the paths."""
        if not paths:
            return {}
        if not files.mentions_filter and not self._user_attributes_mention_filter:
            return {}
        with tempfile.TemporaryDirectory() as folder:
            git = self.repository.git_for(Path(folder), Path(folder, "index"))
            set_index_entries(git, files.attributes)
            return filters_from_attributes(git, paths, "--cached")

    def allowed(self, assigned: FiltersByPath) -> dict[str, str]:
        """Of the filters that some tree assigns, those that are configured and may run.

        LFS and git-crypt may run on any file. Another filter may run only where the base assigns it too.
        """
        custom_paths = [path for path, name in assigned.items() if not is_storage_filter(name)]
        in_base = self.assigned_by(self.base_files, custom_paths)
        allowed = {}
        for path, name in assigned.items():
            is_trusted = is_storage_filter(name) or in_base.get(path) == name
            if is_trusted and self.is_configured(name):
                allowed[path] = name
        return allowed

    def find_cleartext_copies(self, root: Path, paths: Collection[str]) -> dict[str, str]:
        """The files that equal the clear text of a git-crypt file in the base, each with that file's path."""
        if not paths or not any(is_git_crypt(name) for name in self.repository.git.filters):
            return {}
        entries = self.base_files.entries
        assigned = self.assigned_by(self.base_files, entries)
        encrypted = self.allowed({path: name for path, name in assigned.items() if is_git_crypt(name)})
        hashes = "\n".join(entries[path].hash for path in encrypted)
        sizes = self.repository.git.raw("cat-file", "--batch-check=%(objectsize)", stdin=hashes.encode()).split()

        # Only files of the right size are compared, so that few secrets need to be decrypted.
        paths_by_size: dict[int, list[str]] = defaultdict(list)
        for path in paths:
            paths_by_size[(root / path).stat().st_size].append(path)
        paths_by_size.pop(0, None)

        copies = {}
        for secret_path, size in zip(encrypted, sizes, strict=True):
            for path in paths_by_size.get(int(size) - _CIPHERTEXT_HEADER_BYTES, []):
                with self.enable(self.repository.checkout, {secret_path: encrypted[secret_path]}) as git:
                    cleartext = git.raw("cat-file", "--filters", f"--path={secret_path}", entries[secret_path].hash)
                if cleartext == (root / path).read_bytes():
                    copies[path] = secret_path
        return copies

    def _user_command(self, name: str, step: str) -> str:
        return self.repository.settings.get(f"filter.{name}.{step}", "")

    @cached_property
    def _user_attributes_mention_filter(self) -> bool:
        config_home = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
        global_file = Path(self.repository.settings.get("core.attributesfile", config_home / "git/attributes"))
        files = [self._info_attributes, global_file.expanduser(), Path("/etc/gitattributes")]
        return any(file.is_file() and b"filter=" in file.read_bytes() for file in files)

    @property
    def _info_attributes(self) -> Path:
        return self.repository.git.folder / "info/attributes"

    # Running them

    @contextmanager
    def enable(self, git: Git, filters: FiltersByPath, *, download_all_lfs: bool = False) -> Iterator[Git]:
        """A copy of `git` that runs these filters on these paths, and no others.

        `download_all_lfs` lifts the user's limits on what LFS downloads.
        """
        if not filters:
            yield git
            return
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            # Each filter runs under an alias, since its own name stays turned off.
            aliases = {name: f"pawl-{number}" for number, name in enumerate(sorted(set(filters.values())))}
            self._create_common_folder(folder / "common", {path: aliases[name] for path, name in filters.items()})
            # A pointer that stays is reported by its path, which a failed checkout would not be.
            settings = [*git.settings, "lfs.skipDownloadErrors=true"]
            if download_all_lfs:
                settings += ["lfs.fetchInclude=", "lfs.fetchExclude="]
            for name, alias in aliases.items():
                self._create_working_folder(folder / alias, name)
                settings.append(f"filter.{alias}.required=true")  # Otherwise a failure would store the clear text.
                for step, command in self._wrapped_commands(name, folder / alias, download_all_lfs).items():
                    settings.append(f"filter.{alias}.{step}={command}")
            try:
                yield replace(git, common=folder / "common", settings=tuple(settings))
            except GitError as error:
                if error.is_disk_full or not _FILTER_FAILURE.search(error.stderr):
                    raise
                raise FilterError(_failure_cause(error.stderr, aliases)) from None

    def settings_for_user_shell(self, folder: Path) -> dict[str, str]:
        """Settings that make the user's own git run the base's scripts in an agent's tree. These go in `folder`."""
        settings = {}
        for number, name in enumerate(self.repository.git.filters):
            if is_storage_filter(name):
                continue
            working_folder = folder / str(number)
            self._create_working_folder(working_folder, name)
            for step, command in self._wrapped_commands(name, working_folder, download_all_lfs=False).items():
                settings[f"filter.{name}.{step}"] = command
        return settings

    def _wrapped_commands(self, name: str, working_folder: Path, download_all_lfs: bool) -> dict[str, str]:
        """The user's command for each step of the filter, made to start in the working folder."""
        quoted_folder = shlex.quote(str(working_folder))
        quoted_git_folder = shlex.quote(str(self.repository.checkout.folder))
        prefix = f"cd {quoted_folder} || exit; unset GIT_INDEX_FILE GIT_COMMON_DIR; "
        prefix += f"export GIT_DIR={quoted_git_folder} GIT_WORK_TREE={quoted_folder}; "
        process_command = self._user_command(name, "process")
        if process_command:
            commands = {"process": process_command}
        else:
            commands = {step: self._user_command(name, step) or "cat" for step in ("clean", "smudge")}
            prefix = prefix.replace("%", "%%")  # In these two commands, git expands %f.
        if name == LFS and download_all_lfs:
            prefix += "unset GIT_LFS_SKIP_SMUDGE; "
            commands = {step: command.replace(" --skip", "") for step, command in commands.items()}
        return {step: prefix + command for step, command in commands.items()}

    def _create_common_folder(self, folder: Path, filters: FiltersByPath) -> None:
        """A git folder with the repository's objects and configuration, whose attributes assign only these filters."""
        real_folder = self.repository.git.folder
        for name in ("info", "refs"):
            (folder / name).mkdir(parents=True)
        for name in ("objects", "shallow"):
            (folder / name).symlink_to(real_folder / name)

        config = ""
        for name in ("config", "config.worktree"):
            config += f"[include]\npath = {quoted(str(real_folder / name))}\n"
        config += object_format_config(self.base_files.tree)  # Git reads the format before it follows an include.
        (folder / "config").write_bytes(os.fsencode(config))

        lines = []
        if self._info_attributes.is_file():
            lines.append(self._info_attributes.read_bytes())
        lines.append(b"* !filter")
        for path, name in filters.items():
            line = os.fsencode(f"{quoted(literal_pattern(path))} filter={name}")
            if len(line) > _MAX_ATTRIBUTES_LINE_BYTES:
                raise FilterError(f"the path {one_line(path, 60)} is too long")
            lines.append(line)
        (folder / "info/attributes").write_bytes(b"\n".join(lines) + b"\n")

    def _create_working_folder(self, folder: Path, name: str) -> None:
        """It holds what the filter may read or run: files of the base, and the checkout's untracked files."""
        folder.mkdir()
        if self.scripts_commit:
            entries = self.repository.files(self.repository.tree_of(self.scripts_commit)).entries
        else:
            entries = self.base_files.entries
        commands = " ".join(self._user_command(name, step) for step in ("clean", "smudge", "process"))
        mentioned_paths = {os.path.normpath(word).lstrip("/") for word in re.findall(r"[\w./+@-]+", commands)}

        if is_storage_filter(name) and not mentioned_paths & entries.keys():
            # LFS truncates a file if it finds a small one of the same name in its working folder.
            needed_paths = {".lfsconfig"} & entries.keys()
        elif _mentions_top_level_name(commands, entries):
            needed_paths = set(entries)
        else:
            needed_paths = {path for path in entries if "/" not in path}
        if needed_paths:
            git = self.repository.git_for(folder, folder.with_suffix(".index"))
            set_index_entries(git, {path: entries[path] for path in needed_paths})
            git("checkout-index", "--all")
        if not is_storage_filter(name):
            self._link_untracked_files(folder, mentioned_paths)

    def _link_untracked_files(self, folder: Path, mentioned_paths: Collection[str]) -> None:
        """A filter may need a virtual environment, a key, or a script that was never committed."""
        root = self.repository.root
        checkout = self.repository.checkout
        ignored = checkout.records("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        untracked = []
        for path in sorted(mentioned_paths):
            if not path or ".." in path or not os.path.lexists(root / path):
                continue
            if not checkout.records("ls-files", "--", f":(literal){path}"):
                untracked.append(path)
        for path in [".git", *ignored, *untracked]:
            link = folder / path
            if is_inside(link.parent, folder) and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(root / path)


def _mentions_top_level_name(commands: str, paths: Collection[str]) -> bool:
    """Whether the commands name a top-level file or folder, as `./tools/f.sh` and `python -m tools.f` do."""
    top_level_names = {path.partition("/")[0] for path in paths}
    words = re.findall(r"[\w.+@-]+", commands) + re.findall(r"[\w-]+", commands)
    return not top_level_names.isdisjoint(words)


def _failure_cause(stderr: str, aliases: Mapping[str, str]) -> str:
    """Git's message without its quotation of the wrapped command, and with the filters' real names."""
    cause = " ".join(line for line in stderr.splitlines() if "GIT_WORK_TREE=" not in line)
    real_names = {alias: name for name, alias in aliases.items()}
    cause = re.sub(r"pawl-\d+\b", lambda match: real_names.get(match[0], match[0]), cause)
    return one_line(cause, 300).rstrip(".") or "it gave no reason"
