"""Settings for the knowledge base: the keys of the `[kb]` table."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from pawlwork.config.fields import Name, Names, Url, validate_index_name, wrap_single_value


class SourceSetting(BaseModel):
    """A file, a folder or a URL that `pawl kb sync` reads."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    path: Annotated[str, Field(min_length=1, max_length=4000, validation_alias=AliasChoices("path", "url"))]
    meta: dict[Name, JsonValue] = {}
    defaults: dict[Name, JsonValue] = {}  # A document's own metadata overrides these.
    exclude: Names = []
    published_at: Url | None = None  # The address of the folder, or a pattern for each file's address.

    @property
    def is_url(self) -> bool:
        return self.path.lower().startswith(("http://", "https://"))


def _expand_sources(value: object) -> object:
    """Accept a plain path in place of a source's table."""
    entries = wrap_single_value(value)
    if not isinstance(entries, list):
        return value
    return [{"path": entry} if isinstance(entry, str) else entry for entry in entries]


def _validate_store(value: str) -> str:
    if urlsplit(value).password:
        raise ValueError("put the login in OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD, or in AWS's variables")
    return value


def _validate_optional_index_name(value: str) -> str:
    if not value:
        return value
    return validate_index_name(value)


_AllowedValues = Annotated[list[Name], Field(min_length=1)]


class KnowledgeSettings(BaseModel, defer_build=True):
    kb_store: Annotated[Name, AfterValidator(_validate_store)] | None = None
    """Default: SQLite in `PAWL_HOME`. The [store](stores.md) that holds the index."""

    kb_index: Annotated[str, AfterValidator(_validate_optional_index_name)] = ""
    """Default: [the project's own](knowledge.md#whose-index). Up to 100 lower-case letters, digits, `-` and `_`."""

    kb_embedder: Name | None = None
    """Default: the index's own. The embedding model. A new index gets all-MiniLM-L6-v2."""

    kb_embedder_url: Url | None = None
    """An OpenAI-compatible endpoint for embeddings. Its key goes in `PAWL_EMBEDDER_KEY`."""

    kb_opensearch_answers: bool = False
    """Have [the OpenSearch cluster call the model](stores.md#answering-in-the-cluster) for `ask` and `rag_query`."""

    kb_reranker: Name | None = None
    """A cross-encoder that reorders the results, or `default`."""

    kb_sources: Annotated[list[SourceSetting], Field(max_length=1000), BeforeValidator(_expand_sources)] = []
    """The files, folders and URLs that `pawl kb sync` reads."""

    kb_enrich: bool = False
    """Have `model` clean and describe each new document."""

    kb_schema: Annotated[dict[Name, Name | _AllowedValues], Field(max_length=50)] = {}
    """The metadata that `kb_enrich` asks the model for."""
