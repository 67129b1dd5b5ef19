"""Tells which pages a docs site would not publish: by their front matter, or by where they are."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from pawlwork.knowledge.ingest.readers.formats import UnreadableInput, front_matter_of, text_in
from pawlwork.text import decode_with_lf

PAGE_SUFFIXES = frozenset({".md", ".markdown", ".mdx", ".html", ".htm", ".adoc", ".rst", ".org"})
_HIDING = ("isdraft", "unlisted", "headless")
_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0")
_LARGEST_SETTINGS = 1_000_000
# For front matter that is not valid, and so stays in the text.
_MARKED = re.compile(
    r"""\s*(---|\+\+\+)[ \t]*\n(?:(?!\1)[^\n]*\n){0,200}?
    (?:draft[ \t]*[:=][ \t]*["']?(?:true|yes)|published[ \t]*[:=][ \t]*["']?(?:false|no))\b""",
    re.I | re.X,
)

_Rule = Callable[[PurePosixPath], bool]  # It gets a path from the folder that has the site's settings.


def is_marked_as_draft(metadata: Mapping[str, Any]) -> bool:
    """Also for a row or a line of an export, whose dates may be those of a product."""
    values = {key.lower(): _word(value) for key, value in metadata.items()}
    return values.get("draft") in _TRUE or values.get("published") in _FALSE


def _is_unpublished(metadata: Mapping[str, Any]) -> bool:
    """By a page's front matter. Hugo reads a key in any case."""
    values = {key.lower(): value for key, value in metadata.items()}
    if is_marked_as_draft(values) or any(_word(values.get(key)) in _TRUE for key in _HIDING):
        return True
    build = values.get("build") or values.get("_build")
    if isinstance(build, dict) and _word(build.get("render")) in ("never", *_FALSE):
        return True
    now = datetime.now(UTC)
    starts = _moment(values.get("publishdate") or values.get("pubdate"))
    ends = _moment(values.get("expirydate") or values.get("unpublishdate"))
    return bool((starts and starts > now) or (ends and ends < now))


def _word(value: object) -> str:
    return str(value).strip().lower()


def _moment(value: object) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", str(value)))
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


class PublishingRules:
    """The rules of the site generators whose settings stand above a file."""

    def __init__(self) -> None:
        self._rules: dict[Path, list[_Rule]] = {}

    def is_draft(self, data: bytes, origin: str) -> bool:
        """For a file that may have front matter."""
        with suppress(UnreadableInput):
            text = text_in(data)
            metadata = front_matter_of(text)[0]
            if metadata is None:
                return bool(_MARKED.match(text))
            return _is_unpublished(metadata) or (origin.startswith("/") and self._is_due_later(metadata, Path(origin)))
        return False

    def _is_due_later(self, metadata: Mapping[str, Any], file: Path) -> bool:
        """Hugo and Jekyll hold such a page back. Elsewhere the date may be that of an event."""
        moment = _moment(metadata.get("date"))
        if not moment or moment <= datetime.now(UTC):
            return False
        return "_posts" in file.parts or any(map(_is_hugo_site, file.parents))

    def leaves_out(self, file: Path, source: Path) -> bool:
        """A rule that covers the very folder that was named does not count."""
        if "_drafts" in file.relative_to(source).parts:
            return True
        for folder in file.parents:
            if folder not in self._rules:
                self._rules[folder] = _rules_in(folder)
            for rule in self._rules[folder]:
                if rule(PurePosixPath(file.relative_to(folder))) and not _covers(rule, folder, source):
                    return True
        return False


def _covers(rule: _Rule, folder: Path, source: Path) -> bool:
    if folder == source or not source.is_relative_to(folder):
        return False
    return rule(PurePosixPath(source.relative_to(folder), "any page.md"))


def _rules_in(folder: Path) -> list[_Rule]:
    rules = [*_mkdocs_rules(folder), *_jekyll_rules(folder), *_inherited_rules(folder)]
    if _has_any(folder, "docusaurus.config", "astro.config"):
        rules.append(_starts_with_underscore)
    return rules


def _has_any(folder: Path, *stems: str) -> bool:
    return any(_text_of(folder / f"{stem}.{suffix}") for stem in stems for suffix in ("js", "mjs", "cjs", "ts", "mts"))


def _is_hugo_site(folder: Path) -> bool:
    if any(_text_of(folder / f"hugo.{suffix}") for suffix in ("toml", "yaml", "json")):
        return True
    older = ("config.toml", "config.yaml", "config/_default/hugo.toml", "config/_default/config.toml")
    return any("baseurl" in _text_of(folder / name).lower() for name in older)


def _starts_with_underscore(path: PurePosixPath, but: Collection[str] = ()) -> bool:
    return path.suffix in PAGE_SUFFIXES and any(part.startswith("_") and part not in but for part in path.parts)


def _mkdocs_rules(folder: Path) -> list[_Rule]:
    settings = _yaml_in(folder / "mkdocs.yml") or _yaml_in(folder / "mkdocs.yaml")
    pages = PurePosixPath(str(settings.get("docs_dir", "docs")))
    return [
        _patterns(str(settings[key]).splitlines(), pages) for key in ("draft_docs", "exclude_docs") if key in settings
    ]


def _jekyll_rules(folder: Path) -> list[_Rule]:
    settings = _yaml_in(folder / "_config.yml") or _yaml_in(folder / "_config.yaml")
    rules = []
    if excluded := _names_in(settings.get("exclude")):
        rules.append(_patterns([f"/{name}" for name in excluded], PurePosixPath()))
    if settings:
        published = {"_posts", str(settings.get("collections_dir"))}
        published.update(_names_in(settings.get("include")))
        published.update(f"_{name}" for name in _names_in(settings.get("collections")))
        rules.append(lambda path: _starts_with_underscore(path, published))
    return rules


def _names_in(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list | dict) else []


def _inherited_rules(folder: Path) -> list[_Rule]:
    """Hugo's `cascade`, and the `.meta.yml` of Material for MkDocs, hold for a whole folder."""
    cascade = (front_matter_of(_text_of(folder / "_index.md"))[0] or {}).get("cascade")
    inherited = [_yaml_in(folder / ".meta.yml"), *(cascade if isinstance(cascade, list) else [cascade])]
    for values in inherited:
        if isinstance(values, dict) and not values.keys() & {"target", "_target"} and _is_unpublished(values):
            return [lambda path: not _says_it_is_no_draft(folder / path)]
    return []


def _says_it_is_no_draft(file: Path) -> bool:
    metadata = front_matter_of(_text_of(file))[0] or {}
    return _word(metadata.get("draft")) in _FALSE


def _patterns(lines: list[str], within: PurePosixPath) -> _Rule:
    """As in a .gitignore."""
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(re.sub(r"\s+#.*", "", line).strip() for line in lines)
    except ValueError as error:
        raise UnreadableInput(f"is in a site whose settings have a bad pattern ({error}). Correct it") from None
    return lambda path: path.is_relative_to(within) and spec.match_file(path.relative_to(within))


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return decode_with_lf(stream.read(_LARGEST_SETTINGS)) or ""
    return ""


def _yaml_in(file: Path) -> dict[str, Any]:
    """All values as text: MkDocs' settings have tags that name Python's objects."""
    import yaml

    with suppress(yaml.YAMLError, RecursionError):
        text = _text_of(file)
        values = yaml.load(text, yaml.BaseLoader) if text else None
        if isinstance(values, dict):
            return values
    return {}
