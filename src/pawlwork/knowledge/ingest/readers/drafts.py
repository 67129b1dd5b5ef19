"""Finds the pages that a docs site would not publish, by their front matter or by the site generator's settings."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from pawlwork.knowledge.ingest.readers.content import UnreadableInput, decode_text
from pawlwork.knowledge.ingest.readers.markdown import split_front_matter
from pawlwork.text import decode_with_lf

PAGE_SUFFIXES = frozenset({".md", ".markdown", ".mdx", ".html", ".htm", ".adoc", ".rst", ".org"})
_HIDING_KEYS = ("isdraft", "unlisted", "headless")
_UNPUBLISHED_STATES = ("draft", "trashed", "deleted", "archived", "historical")
_TRUE_WORDS = ("true", "yes", "on", "1")
_FALSE_WORDS = ("false", "no", "off", "0")
_MAX_SETTINGS_BYTES = 1_000_000
# For front matter that cannot be parsed, and therefore stays in the text.
_DRAFT_MARK_IN_INVALID_FRONT_MATTER = re.compile(
    r"""\s*(---|\+\+\+)[ \t]*\n(?:(?!\1)[^\n]*\n){0,200}?
    (?:draft[ \t]*[:=][ \t]*["']?(?:true|yes)|published[ \t]*[:=][ \t]*["']?(?:false|no))\b""",
    re.I | re.X,
)

# It returns whether a page is left out, given the page's path relative to the folder that has the site's settings.
_ExclusionRule = Callable[[PurePosixPath], bool]


class PublishingRules:
    """Applies the rules of every site generator whose settings are in a folder above the file."""

    def __init__(self) -> None:
        self._rules_by_folder: dict[Path, list[_ExclusionRule]] = {}

    def is_draft(self, data: bytes, origin: str) -> bool:
        """Return whether the file's front matter keeps it from being published."""
        try:
            text = decode_text(data)
        except UnreadableInput:
            return False
        metadata, _ = split_front_matter(text)
        if metadata is None:
            return bool(_DRAFT_MARK_IN_INVALID_FRONT_MATTER.match(text))
        if _is_unpublished(metadata):
            return True
        is_local_file = origin.startswith("/")
        return is_local_file and _is_scheduled_post(metadata, Path(origin))

    def leaves_out(self, file: Path, source: Path) -> bool:
        """Return whether a site's settings exclude the file. A rule that excludes the whole source does not count."""
        if "_drafts" in file.relative_to(source).parts:
            return True
        for folder in file.parents:
            if folder not in self._rules_by_folder:
                self._rules_by_folder[folder] = _load_rules(folder)
            for rule in self._rules_by_folder[folder]:
                if rule(PurePosixPath(file.relative_to(folder))) and not _excludes_whole_source(rule, folder, source):
                    return True
        return False


# Front matter


def is_marked_as_draft(metadata: Mapping[str, Any]) -> bool:
    """This ignores dates, so it also suits a row or a line of an export, whose dates may be those of a product."""
    values = {key.lower(): _as_word(value) for key, value in metadata.items()}
    return values.get("draft") in _TRUE_WORDS or values.get("published") in _FALSE_WORDS


def is_unpublished_record(fields: Mapping[str, Any]) -> bool:
    """Whether a help desk or a wiki keeps this row or line from the public. The keys are as `field_name` gives them."""
    if fields.get("user segment id") or fields.get("user segment ids"):
        return True
    return any(str(fields.get(key)).lower() in _UNPUBLISHED_STATES for key in ("state", "status"))


def _is_unpublished(front_matter: Mapping[str, Any]) -> bool:
    values = {key.lower(): value for key, value in front_matter.items()}  # Hugo ignores the case of keys.
    if is_marked_as_draft(values):
        return True
    if any(_as_word(values.get(key)) in _TRUE_WORDS for key in _HIDING_KEYS):
        return True
    build = values.get("build") or values.get("_build")
    if isinstance(build, dict) and _as_word(build.get("render")) in ("never", *_FALSE_WORDS):
        return True
    now = datetime.now(UTC)
    publish_date = _parse_date(values.get("publishdate") or values.get("pubdate"))
    if publish_date and publish_date > now:
        return True
    expiry_date = _parse_date(values.get("expirydate") or values.get("unpublishdate"))
    return expiry_date is not None and expiry_date < now


def _is_scheduled_post(front_matter: Mapping[str, Any], file: Path) -> bool:
    """Hugo and Jekyll hold back a page whose `date` is in the future. Elsewhere it may be the date of an event."""
    date = _parse_date(front_matter.get("date"))
    if not date or date <= datetime.now(UTC):
        return False
    return "_posts" in file.parts or any(_is_hugo_site(folder) for folder in file.parents)


def _as_word(value: object) -> str:
    return str(value).strip().lower()


def _parse_date(value: object) -> datetime | None:
    without_space_before_offset = re.sub(r" (?=[+-]\d\d:?\d\d$)", "", str(value))
    try:
        date = datetime.fromisoformat(without_space_before_offset)
    except ValueError:
        return None
    if date.tzinfo is None:
        return date.replace(tzinfo=UTC)
    return date


# Site generators' settings


def _excludes_whole_source(rule: _ExclusionRule, settings_folder: Path, source: Path) -> bool:
    if settings_folder == source or not source.is_relative_to(settings_folder):
        return False
    return rule(PurePosixPath(source.relative_to(settings_folder), "any page.md"))


def _load_rules(folder: Path) -> list[_ExclusionRule]:
    rules = [*_mkdocs_rules(folder), *_jekyll_rules(folder), *_inherited_draft_rules(folder)]
    if _has_javascript_config(folder, "docusaurus") or _has_javascript_config(folder, "astro"):
        rules.append(_has_underscore_prefix)
    return rules


def _has_javascript_config(folder: Path, generator: str) -> bool:
    return any(_read_text(folder / f"{generator}.config.{suffix}") for suffix in ("js", "mjs", "cjs", "ts", "mts"))


def _is_hugo_site(folder: Path) -> bool:
    if any(_read_text(folder / f"hugo.{suffix}") for suffix in ("toml", "yaml", "json")):
        return True
    older_names = ("config.toml", "config.yaml", "config/_default/hugo.toml", "config/_default/config.toml")
    return any("baseurl" in _read_text(folder / name).lower() for name in older_names)


def _has_underscore_prefix(path: PurePosixPath, exceptions: Collection[str] = ()) -> bool:
    if path.suffix not in PAGE_SUFFIXES:
        return False
    return any(part.startswith("_") and part not in exceptions for part in path.parts)


def _mkdocs_rules(folder: Path) -> list[_ExclusionRule]:
    settings = _read_yaml(folder / "mkdocs.yml") or _read_yaml(folder / "mkdocs.yaml")
    docs_folder = PurePosixPath(str(settings.get("docs_dir", "docs")))
    rules = []
    for key in ("draft_docs", "exclude_docs"):
        if key in settings:
            rules.append(_gitignore_style_rule(str(settings[key]).splitlines(), docs_folder))
    return rules


def _jekyll_rules(folder: Path) -> list[_ExclusionRule]:
    settings = _read_yaml(folder / "_config.yml") or _read_yaml(folder / "_config.yaml")
    if not settings:
        return []
    rules = []
    excluded = _listed_names(settings.get("exclude"))
    if excluded:
        rules.append(_gitignore_style_rule([f"/{name}" for name in excluded], PurePosixPath()))
    published = {"_posts", str(settings.get("collections_dir"))}
    published.update(_listed_names(settings.get("include")))
    published.update(f"_{name}" for name in _listed_names(settings.get("collections")))
    rules.append(lambda path: _has_underscore_prefix(path, published))
    return rules


def _listed_names(value: object) -> list[str]:
    if not isinstance(value, list | dict):
        return []
    return [str(name) for name in value]


def _inherited_draft_rules(folder: Path) -> list[_ExclusionRule]:
    """Hugo's `cascade` and the `.meta.yml` of Material for MkDocs give front matter to a whole folder."""
    cascade = _read_front_matter(folder / "_index.md").get("cascade")
    cascades = cascade if isinstance(cascade, list) else [cascade]
    for inherited in (_read_yaml(folder / ".meta.yml"), *cascades):
        if not isinstance(inherited, dict) or "target" in inherited or "_target" in inherited:
            continue
        if _is_unpublished(inherited):
            return [lambda path: not _is_explicitly_not_a_draft(folder / path)]
    return []


def _is_explicitly_not_a_draft(file: Path) -> bool:
    return _as_word(_read_front_matter(file).get("draft")) in _FALSE_WORDS


def _gitignore_style_rule(lines: list[str], root: PurePosixPath) -> _ExclusionRule:
    from pathspec import GitIgnoreSpec

    patterns = [re.sub(r"\s+#.*", "", line).strip() for line in lines]
    try:
        spec = GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise UnreadableInput(f"is in a site whose settings have a bad pattern ({error}). Correct it") from None
    return lambda path: path.is_relative_to(root) and spec.match_file(path.relative_to(root))


def _read_text(file: Path) -> str:
    """Return "" for a file that is missing or cannot be read."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return decode_with_lf(stream.read(_MAX_SETTINGS_BYTES)) or ""
    return ""


def _read_front_matter(file: Path) -> dict[str, Any]:
    metadata, _ = split_front_matter(_read_text(file))
    return metadata or {}


def _read_yaml(file: Path) -> dict[str, Any]:
    """All values are read as strings, because MkDocs' settings may have tags that name Python objects."""
    import yaml

    text = _read_text(file)
    if not text:
        return {}
    try:
        values = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return {}
    return values if isinstance(values, dict) else {}
