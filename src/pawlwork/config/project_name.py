"""The name under which a project's index, corrections and skills are kept."""

import hashlib
import os
from pathlib import Path

from pawlwork.project_id import project_id


def project_name(git_folder: Path) -> str:
    try:
        return f"project-{project_id(git_folder)}"
    except OSError:  # A git folder that cannot be written has no id, and is known by its path.
        return f"project-{digest_of_path(git_folder)}"


def digest_of_path(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
