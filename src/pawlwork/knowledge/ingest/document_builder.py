"""Makes a document of what a reader gave: with a title, its source's metadata, and its public address."""

from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.knowledge.documents import Document, normalize_document
from pawlwork.knowledge.ingest.readers.content import ParsedContent, UnreadableInput
from pawlwork.knowledge.ingest.readers.inputs import IndexInput, resolve_url, title_from_name
from pawlwork.knowledge.provenance import Provenance

_BUILT_SUFFIXES = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".ipynb")  # A site's generator makes pages of these.


def build_document(
    document_id: str, setting: SourceSetting, file: IndexInput, content: ParsedContent, provenance: Provenance
) -> Document:
    metadata = {**setting.defaults, **content.metadata}
    if file.url:
        metadata["url"] = resolve_url(str(content.metadata.get("url", "")), file.url) or file.url
    elif setting.published_at:
        metadata["url"] = _public_address(setting.published_at, file.name, content.metadata)
    metadata.update(setting.meta)

    title = content.title.strip()
    if not title:
        title = file.name if content.format == "code" or file.url else title_from_name(file.name)

    document = Document(document_id, title, content.text, metadata, content.format, file.origin, provenance.fingerprint)
    try:
        return normalize_document(document)
    except ValueError as error:
        raise UnreadableInput(str(error)) from None


def _public_address(published_at: str, name: str, metadata: dict[str, Any]) -> str:
    """`name` starts with the source's folder. In `published_at`, `{page}` stands for a page's path with no suffix."""
    site, has_pattern, ending = published_at.partition("{page}")
    site = site if has_pattern else f"{site.rstrip('/')}/"
    own_address = metadata.get("url") or metadata.get("permalink")
    if own_address:
        return resolve_url(str(own_address), site)

    path = PurePosixPath(name.partition("/")[2] or name)
    if path.suffix.lower() not in _BUILT_SUFFIXES:
        return site + quote(str(path))
    page = path.with_suffix("")
    slug = metadata.get("slug")
    if isinstance(slug, str) and slug:
        page = PurePosixPath(slug.lstrip("/")) if slug.startswith("/") else page.parent / slug
    ending = ending if has_pattern else "/"
    if page.name.lower() in ("index", "_index", "readme") and not ending.startswith("."):
        page = page.parent
    return site + quote(str(page)) + ending if page.parts else site
