"""Tells quickly whether a checkout has changed, and captures it as it is."""

import hashlib
import stat
from contextlib import suppress
from functools import cached_property

from pawlwork.home import PROJECT_FILE, user_settings_file
from pawlwork.text import decode_with_lf
from pawlwork.workspace.git.repository import Repository


class CheckoutState:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.head = repository.head()
        git = repository.checkout
        status = git.records(
            "status", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"
        )
        # git does not look at a file that is flagged as unchanged.
        flagged = [record[2:] for record in git.records("ls-files", "-v") if not record.startswith("H ")]
        self._paths = [*(record[3:] for record in status), *flagged]

    @property
    def is_clean(self) -> bool:
        return not self._paths

    @cached_property
    def fingerprint(self) -> str:
        """The same for as long as no file changes."""
        facts: list[object] = [self.head]
        for path in self._paths:
            facts.append(path)
            with suppress(OSError):
                file = (self.repository.root / path).lstat()
                facts.append((file.st_mode, file.st_size, file.st_ctime_ns))
                if stat.S_ISDIR(file.st_mode):  # A submodule or another clone, whose own files may have changed.
                    inner = Repository.find_or_none(self.repository.root / path)
                    if inner and inner.root != self.repository.root:
                        facts.append(CheckoutState(inner).fingerprint)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def last_commit(self) -> str:
        if self.head:
            return self.head
        from pawlwork.workspace.trees.revisions import head_or_empty_commit

        return head_or_empty_commit(self.repository)

    def as_commit(self) -> str:
        """A commit with the uncommitted files too. It is on no branch."""
        last_commit = self.last_commit()
        if self.is_clean:
            return last_commit
        from pawlwork.gate.verify import Verification

        tree = Verification(self.repository, last_commit, None).tree
        return self.repository.commit(tree, last_commit, "Uncommitted work\n")

    def project_settings(self) -> str:
        path = self.repository.root / PROJECT_FILE
        if not path.is_file():
            return ""
        return decode_with_lf(path.read_bytes()) or ""


def digest_of_user_settings() -> str:
    path = user_settings_file()
    return hashlib.sha256(path.read_bytes() if path.is_file() else b"").hexdigest()
