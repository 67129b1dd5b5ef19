"""A home folder for one start of an agent: copies of its login and its settings, and nothing else of the user's.

With the real ones it could write a hook that runs, unconfined, the next time that the user starts it.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pawlwork.coding.outside.presets import Preset
from pawlwork.errors import PawlError
from pawlwork.redaction import secrets_among
from pawlwork.workspace.folders import is_inside, remove, write_atomically
from pawlwork.workspace.loan import assignments

_MOST_BYTES = 50_000_000
_MOVABLE = {
    "~/.config/": "XDG_CONFIG_HOME",
    "~/.local/share/": "XDG_DATA_HOME",
    "~/.codex/": "CODEX_HOME",
    "~/.claude/": "CLAUDE_CONFIG_DIR",
}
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
        source, place = next(moved, Path(path).expanduser()), Path(path.removeprefix("~/"))
        found |= {str(place): source} if source.is_file() else {}
        for folder, below, names in os.walk(source):
            below[:] = [name for name in below if name not in ("node_modules", ".git")]
            files = filter(Path.is_file, (Path(folder, name) for name in names))
            found |= {str(place / file.relative_to(source)): file for file in files}
    if sum(file.stat().st_size for file in found.values()) > _MOST_BYTES:
        raise PawlError(f"{', '.join(paths)} hold over {_MOST_BYTES // 10**6} MB. Name fewer in `agent_login`.")
    return found


def secrets_of(preset: Preset) -> list[str]:
    """In a login, all that looks like a token. In settings, which hold long names too, only what is called a key."""
    logins = [file.read_bytes() for file in _originals(preset.login).values()]
    settings = [file.read_bytes() for file in _originals(preset.settings).values() if ".json" in file.suffix]
    settings += map(os.fsencode, preset.environment.values())
    pairs = [
        pair for data in logins for pair in (*assignments(data), *_json_pairs(data)) if "model" not in pair[0].lower()
    ]
    named = [*preset.environment.items(), *(pair for data in settings for pair in _json_pairs(data))]
    return [*secrets_among(pairs, by_shape=True), *secrets_among(named)]


def _json_pairs(data: bytes) -> list[tuple[str, str]]:
    pairs = _JSON_PAIR.findall(data.decode(errors="replace"))
    return [(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name), value) for name, value in pairs]


@contextmanager
def agent_home(preset: Preset, home: Path) -> Iterator[None]:
    remove(home)
    home.mkdir(mode=0o700)
    logins = {place: (file, file.read_bytes()) for place, file in _originals(preset.login).items()}
    try:
        for place, file in (_originals(preset.settings) | _originals(preset.login)).items():
            (home / place).parent.mkdir(parents=True, exist_ok=True)
            (home / place).write_bytes(file.read_bytes())
        yield
    finally:
        for place, (file, before) in logins.items():
            _keep_renewed(home / place, home, file, before)
        remove(home)


def _keep_renewed(copy: Path, home: Path, original: Path, before: bytes) -> None:
    """Renewing a token voids the old one, so the user needs the new. Any other change stays behind."""
    with suppress(OSError):
        if not is_inside(copy, home) or not copy.is_file() or copy.stat().st_size > _MOST_BYTES:
            return
        after = copy.read_bytes()
        if after != before == original.read_bytes() and _shape(after) == _shape(before):
            write_atomically(original.resolve(), after, original.resolve().parent)


def _shape(data: bytes) -> list[bytes]:
    """A JSON file without its numbers, times and tokens, in any order and layout."""
    words = re.findall(rb'"(?:[^"\\]|\\.)*"|[^\s",:{}\[\]]+', data)
    return sorted(b"" if re.fullmatch(rb'\d+|"[\w+=][\w+/=.:~-]{15,}"', word) else word for word in words)
