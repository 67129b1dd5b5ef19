"""Writes the tables of docs/settings.md, one for each group of settings. `write_references.py` calls it."""

import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.quantities import format_duration

_PAGE = Path(__file__).parents[1] / "docs/settings.md"
_TABLE = re.compile(r"(?s)<!-- (\w+) -->.*?<!-- end -->")
_DESCRIPTION = re.compile(r"(?:Default: (?P<default>.+?)\.(?: |$))?(?P<text>.*)")
_SECONDS_A_DAY = 86400


def settings_page() -> str:
    """The page with fresh tables. Each one stands between `<!-- NameOfTheGroup -->` and `<!-- end -->`."""
    groups = {group.__name__: group for group in reversed(Settings.__bases__)}
    page = _PAGE.read_text()
    assert _TABLE.findall(page) == list(groups), f"docs/settings.md needs these tables in order: {', '.join(groups)}"
    return _TABLE.sub(lambda match: _table(groups[match[1]]), page)


def _table(group: type) -> str:
    lines = [f"<!-- {group.__name__} -->", "| Setting | Default | |", "|---|---|---|"]
    statements = ast.parse(inspect.getsource(group)).body[0].body
    for field, following in pairwise([*statements, None]):
        if not isinstance(field, ast.AnnAssign):
            continue
        assert isinstance(following, ast.Expr), f"the setting {field.target.id} has no description"
        description = _DESCRIPTION.fullmatch(" ".join(following.value.value.split()))
        default = description["default"] or _format_default(field)
        lines.append(f"| `{field.target.id}` | {default} | {description['text']} |")
    lines.append("<!-- end -->")
    return "\n".join(lines)


def _format_default(field: ast.AnnAssign) -> str:
    value = Settings.model_fields[field.target.id].default
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, int | float):
        return f"`{value}`" if value else ""
    if "Seconds" not in ast.unparse(field.annotation):
        return f"{value:,}"
    if value >= _SECONDS_A_DAY:
        return f"`{value // _SECONDS_A_DAY}d`"
    return f"`{format_duration(value)}`"
