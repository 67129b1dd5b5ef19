"""Where Pawlwork keeps its state and the user's settings."""

import os
import time
from pathlib import Path

DEFAULT_INDEX = "default"
PROJECT_FILE = "pawl.toml"


def expand_path(typed: str) -> Path:
    """Expand `~`. `Path.expanduser` would raise for `~notes.md`, which is a file and not a user's home."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def state_folder() -> Path:
    home = os.environ.get("PAWL_HOME")
    if home:
        return expand_path(home).resolve()
    import platformdirs

    return platformdirs.user_data_path("pawlwork").resolve()


def user_settings_file() -> Path:
    if os.environ.get("PAWL_HOME"):
        return state_folder() / "config.toml"
    import platformdirs

    return platformdirs.user_config_path("pawlwork") / "config.toml"


def verdict_logs(home: Path) -> Path:
    return home / "verdicts"


def new_verdict_log_folder(home: Path) -> Path:
    timestamp = time.strftime("%Y%m%d-%H%M%S")
    return verdict_logs(home) / f"{timestamp}-{os.urandom(2).hex()}"


def index_file(name: str, folder: Path | None = None) -> Path:
    folder = folder or state_folder() / "knowledge"
    return folder / f"{name}.sqlite3"


def run_folder(home: Path, run_id: str) -> Path:
    return home / "runs" / run_id
