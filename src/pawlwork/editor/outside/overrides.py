"""What a run changes in an agent's own settings, such as turning off its hooks. The user's files stay as they are."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import ConfigDict, Field

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.jsonc import parse_jsonc
from pawlwork.text import one_line, read_user_file

Occasion = Literal["always", "safe", "read_only"]


class Overrides(FrozenModel):
    model_config = ConfigDict(extra="forbid")

    mode: str = ""
    variables: dict[str, str] = Field(default_factory=dict)
    session: dict[str, Any] = Field(default_factory=dict)  # The `_meta` of ACP's `session/new`.
    # By path under `~/`. A table is merged into a JSON or TOML file, and a text is the whole file.
    files: dict[str, dict[str, Any] | str] = Field(default_factory=dict)

    def plus(self, other: "Overrides") -> "Overrides":
        files = dict(self.files)
        for path, content in other.files.items():
            files[path] = merge(files.get(path), content)
        return Overrides(
            mode=other.mode or self.mode,
            variables=self.variables | other.variables,
            session=merge(self.session, other.session) if other.session else self.session,
            files=files,
        )

    def write_files(self, home: Path) -> None:
        for path, content in self.files.items():
            file = home / path.removeprefix("~/")
            file.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else _merged_text(file, content, shown_as=path)
            file.write_text(text, encoding="utf-8")


def merge(old: object, new: Any) -> Any:
    """Tables are merged key by key. Any other value replaces the old one, and so does an empty table."""
    if not new or not isinstance(new, Mapping) or not isinstance(old, Mapping):
        return new
    merged = dict(old)
    for key, value in new.items():
        merged[key] = merge(old.get(key), value)
    return merged


def _merged_text(file: Path, changes: dict[str, Any], shown_as: str) -> str:
    text = read_user_file(file) if file.exists() else ""
    try:
        if file.suffix == ".toml":
            return tomlkit.dumps(merge(tomllib.loads(text), changes))
        return json.dumps(merge(parse_jsonc(text.strip() or "{}"), changes), indent=2)
    except (ValueError, RecursionError) as error:
        raise PawlError(f"Cannot read {shown_as}: {one_line(str(error), 120)}. Correct it.") from None
