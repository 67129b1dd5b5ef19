"""Where Pawlwork keeps its state and the user's settings."""

import os
from pathlib import Path


def state_folder() -> Path:
    if named := os.environ.get("PAWL_HOME"):
        return Path(named).expanduser().resolve()
    import platformdirs

    return platformdirs.user_data_path("pawlwork").resolve()


def user_settings_file() -> Path:
    if os.environ.get("PAWL_HOME"):
        return state_folder() / "config.toml"
    import platformdirs

    return platformdirs.user_config_path("pawlwork") / "config.toml"


def verdict_logs(home: Path) -> Path:
    return home / "verdicts"


def run_folder(home: Path, run_id: str) -> Path:
    return home / "runs" / run_id
