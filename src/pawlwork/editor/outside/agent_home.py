"""A home folder for one start of an agent: copies of its login and its settings, and nothing else of the user's.

With the real ones it could write a hook that runs, unconfined, the next time that the user starts it.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pawlwork.editor.outside.presets import AgentPreset
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.redaction import find_secrets
from pawlwork.workspace.filesystem import is_inside, remove_path, write_atomically
from pawlwork.workspace.host_access import parse_assignments

_MOST_BYTES = 50_000_000
_MOVABLE = {
    "~/.config/": "XDG_CONFIG_HOME",
    "~/.local/share/": "XDG_DATA_HOME",
    "~/.codex/": "CODEX_HOME",
    "~/.claude/": "CLAUDE_CONFIG_DIR",
}
_RENEWABLE = re.compile(r"(?i:token|jwt|access|refresh|expires|expiry|expiry_date|expires_in|_at)$|[a-z]At$")
_TOKEN_OR_TIME = re.compile(r"(?![/~.]|.*://)[\w+/=.:~|#-]{16,}", re.A)
_JSON_PAIR = re.compile(r'"([\w.-]{1,100})"\s*:\s*"([^"\\]{8,4000})"')


def _originals(paths: Sequence[str]) -> dict[str, Path]:
    """The files that exist, by their place in a home folder."""
    found: dict[str, Path] = {}
    for path in paths:
        moved = (
            Path(os.environ[v], path.removeprefix(p))
            for p, v in _MOVABLE.items()
            if path.startswith(p) and os.environ.get(v)
        )
        source, place = next(moved, expand_path(path)), Path(path.removeprefix("~/"))
        found |= {str(place): source} if source.is_file() else {}
        for folder, below, names in os.walk(source):
            below[:] = [name for name in below if name not in ("node_modules", ".git")]
            files = filter(Path.is_file, (Path(folder, name) for name in names))
            found |= {str(place / file.relative_to(source)): file for file in files}
    if sum(file.stat().st_size for file in found.values()) > _MOST_BYTES:
        raise PawlError(f"{', '.join(paths)} hold over {_MOST_BYTES // 10**6} MB. Name fewer in `agent_login`.")
    return found


def find_agent_secrets(preset: AgentPreset) -> list[str]:
    """In a login, all that looks like a token. In settings, which hold long names too, only what is called a key."""
    logins = [file.read_bytes() for file in _originals(preset.login).values()]
    settings = [file.read_bytes() for file in _originals(preset.settings).values() if ".json" in file.suffix]
    settings += map(os.fsencode, preset.environment.values())
    pairs = [
        pair
        for data in logins
        for pair in (*parse_assignments(data), *_json_pairs(data))
        if "model" not in pair[0].lower()
    ]
    named = [*preset.environment.items(), *(pair for data in settings for pair in _json_pairs(data))]
    return [*find_secrets(pairs, by_shape=True), *find_secrets(named)]


def _json_pairs(data: bytes) -> list[tuple[str, str]]:
    pairs = _JSON_PAIR.findall(data.decode(errors="replace"))
    return [(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name), value) for name, value in pairs]


@contextmanager
def agent_home(preset: AgentPreset, home: Path) -> Iterator[None]:
    logins = _originals(preset.login)
    _hand_back(logins, home)  # A kill leaves the last start's home.
    home.mkdir(mode=0o700)
    try:
        copies = {place: file.read_bytes() for place, file in (_originals(preset.settings) | logins).items()}
        for place, data in copies.items():
            (home / place).parent.mkdir(parents=True, exist_ok=True)
            (home / place).write_bytes(data)
        _receipt(home).write_text("\n".join(_digest(place, copies[place]) for place in logins))
        yield
    finally:
        _hand_back(logins, home)


def _receipt(home: Path) -> Path:
    """Says what each login was when it was copied. The agent cannot write there."""
    return home.with_suffix(".receipt")


def _digest(place: str, data: bytes) -> str:
    return hashlib.sha256(os.fsencode(place) + data).hexdigest()


def _hand_back(logins: dict[str, Path], home: Path) -> None:
    for place, original in logins.items():
        with suppress(OSError, ValueError, RecursionError):
            _keep_renewed(place, home, original.resolve())
    remove_path(_receipt(home))
    remove_path(home)


def _keep_renewed(place: str, home: Path, original: Path) -> None:
    """Renewing a token voids the old one, so the user needs the new, unless they have logged in again meanwhile."""
    copy, before = home / place, original.read_bytes()
    if not is_inside(copy, home) or not copy.is_file() or copy.stat().st_size > _MOST_BYTES:
        return
    if _digest(place, before) in _receipt(home).read_text().split():
        old = json.loads(before)
        if (renewed := _with_new_tokens(old, json.loads(copy.read_bytes()))) != old:
            write_atomically(original, json.dumps(renewed, indent=2).encode(), original.parent)


def _with_new_tokens(old: object, new: object, name: str = "") -> object:
    """Any other change stays behind, since a login can also name an address or a command."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _with_new_tokens(value, new.get(key), key) for key, value in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_with_new_tokens(*pair) for pair in zip(old, new, strict=True)]
    is_token = isinstance(old, str) and isinstance(new, str) and _TOKEN_OR_TIME.fullmatch(new)
    is_time = {type(old), type(new)} <= {int, float}
    return new if _RENEWABLE.search(name) and (is_token or is_time) else old
