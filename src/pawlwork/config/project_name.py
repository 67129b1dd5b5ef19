"""The name under which a project's index, corrections and skills are stored."""

import hashlib
import os
from pathlib import Path

from pawlwork.project_id import project_id


def project_name(git_folder: Path) -> str:
    try:
        return f"project-{project_id(git_folder)}"
    except OSError:  # A read-only git folder cannot store an id, so its path identifies it.
        return f"project-{digest_of_path(git_folder)}"


def digest_of_path(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
