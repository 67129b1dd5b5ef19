"""A temporary home folder for an outside agent, with copies of its login and settings and nothing else of the user's.

With the real files, the agent could add a hook that would run outside the sandbox when the user next starts it.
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

_MAX_BYTES = 50_000_000
# Folders that an environment variable can move elsewhere.
_FOLDER_VARIABLES = {
    "~/.config/": "XDG_CONFIG_HOME",
    "~/.local/share/": "XDG_DATA_HOME",
    "~/.codex/": "CODEX_HOME",
    "~/.claude/": "CLAUDE_CONFIG_DIR",
}
_RENEWABLE_KEY = re.compile(r"(?i:token|jwt|access|refresh|expires|expiry|expiry_date|expires_in|_at)$|[a-z]At$")
_TOKEN_OR_TIMESTAMP = re.compile(r"(?![/~.]|.*://)[\w+/=.:~|#-]{16,}", re.A)
_JSON_STRING_PAIR = re.compile(r'"([\w.-]{1,100})"\s*:\s*"([^"\\]{8,4000})"')
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


@contextmanager
def temporary_agent_home(preset: AgentPreset, home: Path) -> Iterator[None]:
    """Create `home` for the length of the block. Afterwards, tokens that the agent renewed are copied back."""
    logins = _find_user_files(preset.login)
    _save_tokens_and_remove(home, logins)  # A killed run leaves its home folder behind.
    home.mkdir(mode=0o700)
    try:
        originals = _find_user_files(preset.settings) | logins
        contents = {relative_path: file.read_bytes() for relative_path, file in originals.items()}
        for relative_path, data in contents.items():
            copy = home / relative_path
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
        digests = [_digest(relative_path, contents[relative_path]) for relative_path in logins]
        _digests_file(home).write_text("\n".join(digests))
        yield
    finally:
        _save_tokens_and_remove(home, logins)


def find_agent_secrets(preset: AgentPreset) -> list[str]:
    return _secrets_in_logins(preset) + _secrets_in_settings(preset)


def _secrets_in_logins(preset: AgentPreset) -> list[str]:
    """In a login file, every value that looks like a token is a secret."""
    pairs: list[tuple[str, str]] = []
    for file in _find_user_files(preset.login).values():
        data = file.read_bytes()
        pairs += parse_assignments(data)
        pairs += _json_string_pairs(data)
    without_model_names = [(name, value) for name, value in pairs if "model" not in name.lower()]
    return list(find_secrets(without_model_names, by_shape=True))


def _secrets_in_settings(preset: AgentPreset) -> list[str]:
    """Settings and variables also hold long names, so there a value is a secret only if its name says so."""
    environment = preset.environment
    pairs = list(environment.items())
    for file in _find_user_files(preset.settings).values():
        if ".json" in file.suffix:
            pairs += _json_string_pairs(file.read_bytes())
        elif file.suffix == ".toml":
            pairs += parse_assignments(file.read_bytes())
    for value in environment.values():
        pairs += _json_string_pairs(os.fsencode(value))
    return list(find_secrets(pairs))


def _json_string_pairs(data: bytes) -> list[tuple[str, str]]:
    """The keys and string values in JSON text. An underscore is put between the words of a camelCase key."""
    pairs = _JSON_STRING_PAIR.findall(data.decode(errors="replace"))
    return [(_CAMEL_CASE_BOUNDARY.sub("_", name), value) for name, value in pairs]


def _find_user_files(paths: Sequence[str]) -> dict[str, Path]:
    """The user's files at or under the paths, keyed by where they belong in a home folder."""
    files: dict[str, Path] = {}
    for path in paths:
        source = _resolve_user_path(path)
        relative_path = Path(path.removeprefix("~/"))
        for file in _files_at(source):
            files[str(relative_path / file.relative_to(source))] = file
    if sum(file.stat().st_size for file in files.values()) > _MAX_BYTES:
        raise PawlError(f"{', '.join(paths)} hold over {_MAX_BYTES // 10**6} MB. Name fewer in `agent_login`.")
    return files


def _resolve_user_path(path: str) -> Path:
    for prefix, variable in _FOLDER_VARIABLES.items():
        if path.startswith(prefix) and os.environ.get(variable):
            return Path(os.environ[variable], path.removeprefix(prefix))
    return expand_path(path)


def _files_at(source: Path) -> Iterator[Path]:
    if source.is_file():
        yield source
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [name for name in subfolders if name not in ("node_modules", ".git")]
        for name in names:
            file = Path(folder, name)
            if file.is_file():
                yield file


def _digests_file(home: Path) -> Path:
    """Holds the digest of each login file as it was copied. It is outside `home`, so the agent cannot write it."""
    return home.with_suffix(".receipt")


def _digest(relative_path: str, data: bytes) -> str:
    return hashlib.sha256(os.fsencode(relative_path) + data).hexdigest()


def _save_tokens_and_remove(home: Path, logins: dict[str, Path]) -> None:
    for relative_path, original in logins.items():
        with suppress(OSError, ValueError, RecursionError):
            _save_renewed_tokens(home, relative_path, original.resolve())
    remove_path(_digests_file(home))
    remove_path(home)


def _save_renewed_tokens(home: Path, relative_path: str, original: Path) -> None:
    """Renewing a token invalidates the old one, so the user needs the new one."""
    original_data = original.read_bytes()
    copy = home / relative_path
    if not is_inside(copy, home) or not copy.is_file() or copy.stat().st_size > _MAX_BYTES:
        return
    if _digest(relative_path, original_data) not in _digests_file(home).read_text().split():
        return  # The user has logged in again since the copy was made.
    old_login = json.loads(original_data)
    renewed_login = _merge_renewed_tokens(old_login, json.loads(copy.read_bytes()))
    if renewed_login != old_login:
        write_atomically(original, json.dumps(renewed_login, indent=2).encode(), original.parent)


def _merge_renewed_tokens(old: object, new: object, key: str = "") -> object:
    """Take only tokens and expiry times from `new`, because a login file can also name a URL or a command."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _merge_renewed_tokens(value, new.get(name), name) for name, value in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_merge_renewed_tokens(old_item, new_item) for old_item, new_item in zip(old, new, strict=True)]
    is_token = isinstance(old, str) and isinstance(new, str) and _TOKEN_OR_TIMESTAMP.fullmatch(new)
    is_number = type(old) in (int, float) and type(new) in (int, float)
    if _RENEWABLE_KEY.search(key) and (is_token or is_number):
        return new
    return old
