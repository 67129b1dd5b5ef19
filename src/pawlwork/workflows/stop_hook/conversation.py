"""What the hook remembers of one conversation in one checkout. It lies outside the checkout, in the state folder."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pawlwork.workspace.filesystem import write_atomically

_KEPT_SECONDS = 30 * 24 * 3600


@dataclass
class Conversation:
    base: str  # The commit that the work is compared with.
    project_settings: str  # The text of pawl.toml that a person left.
    user_settings: str  # A digest of the user's own settings file, as a person left it.

    # How things stood when the hook last let the agent stop. What changes before the next prompt is a person's doing.
    fingerprint: str = ""
    project_settings_at_stop: str = ""
    is_agents_turn: bool = False

    objected_tree: str = ""  # The tree that the last verdict objected to.
    blocks: int = 0  # In a row.
    blocks_of_this_tree: int = 0
    accepted: bool = False  # Since the last stop.


class ConversationFile:
    def __init__(self, home: Path, checkout: Path, session: str) -> None:
        self._folder = home / "conversations"
        key = hashlib.sha256(ascii((str(checkout), session)).encode()).hexdigest()[:32]
        self._path = self._folder / f"{key}.json"

    def load(self) -> Conversation | None:
        try:
            return Conversation(**json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def save(self, conversation: Conversation) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path, json.dumps(asdict(conversation)).encode(), self._folder)

    def remove_old_ones(self) -> None:
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
