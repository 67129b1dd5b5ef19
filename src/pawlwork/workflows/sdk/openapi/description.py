"""An API's operations."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.loader import Json, ReadFile, RefResolver
from pawlwork.workflows.sdk.openapi.schemas import Schema, flatten, outline

FORM = "application/x-www-form-urlencoded"
_JSON = "application/json"
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
_SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|", "spaceDelimited": " ", "pipeDelimited": "|"}
_SET_BY_HTTP = ("accept", "content-type", "authorization")


def normalize_name(name: str) -> str:
    """The same for `putTags`, `PutTags`, `put_tags` and `put-tags`."""
    return re.sub(r"[\W_]", "", name).casefold()


def base_media_type(media: str) -> str:
    return media.partition(";")[0].strip().lower()


class Parameter(NamedTuple):
    name: str
    place: str  # path, query, header or cookie.
    is_required: bool
    schema: Schema
    separator: str | None  # Between a list's items. None repeats the name.
    is_deep: bool = False  # An object, written as name[key].
    is_json: bool = False  # Written as one JSON text.


class BodyContent(NamedTuple):
    media: str
    schema: Schema
    is_required: bool = True

    @property
    def is_json(self) -> bool:
        return "json" in self.media and "ndjson" not in self.media


class Credential(NamedTuple):
    kind: str  # bearer, basic, or a key's place.
    name: str = "Authorization"


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    method: str
    path: str
    summary: str
    tags: Sequence[str]
    parameters: Sequence[Parameter]
    body: BodyContent | None
    replies: dict[str, BodyContent | None]  # By status, which may be `4XX` or `default`.
    credentials: Sequence[Credential]
    is_deprecated: bool

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def errors(self) -> list[str]:
        return [status for status in self.replies if status[:1] in ("4", "5")]

    @property
    def fields(self) -> dict[str, Schema]:
        """Those at the top of its body, which a caller sets as it does parameters."""
        fields = flatten(self.body.schema).get("properties", {}) if self.body else {}
        return {name: flatten(each) for name, each in fields.items() if not flatten(each).get("readOnly")}

    def outline(self) -> dict[str, Json]:
        return {
            "name": self.name,
            "route": self.route,
            "summary": self.summary,
            "parameters": [
                {"name": each.name, "in": each.place, "required": each.is_required, **outline(each.schema)}
                for each in self.parameters
            ],
            "body": self.body and {"media": self.body.media, **outline(self.body.schema)},
            "replies": {status: each and outline(each.schema, 3) for status, each in self.replies.items()},
        }


@dataclass(frozen=True)
class ApiDescription:
    operations: Sequence[Operation]
    servers: Sequence[str]
    files: Sequence[str]  # Its own, and those that it refers to.
    text: str = field(repr=False)  # Of all those.

    @property
    def base_path(self) -> str:
        return urlsplit(self.servers[0]).path.rstrip("/") if self.servers else ""

    def operation_at(self, method: str, path: str) -> Operation | None:
        """The one that a request is for. `/users/me` goes before `/users/{id}`."""

        def fits(operation: Operation) -> bool:
            parts = map(re.escape, re.split(r"\{.+?\}", self.base_path + operation.path))
            return operation.method == method and bool(re.fullmatch("[^/]+".join(parts), path))

        return min(filter(fits, self.operations), key=lambda each: each.path.count("{"), default=None)

    def select_operations(self, names: Sequence[str]) -> list[Operation]:
        """Each may be a name in any spelling, a route, a tag, or a glob of names."""
        chosen: set[Operation] = set()
        for name in names:
            exact = {
                each
                for each in self.operations
                if name == each.route or normalize_name(name) == normalize_name(each.name)
            }
            found = {each for each in self.operations if name in each.tags or fnmatchcase(each.name, name)}
            if not (fitting := found if "*" in name else exact or found):
                known = one_line(", ".join(each.name for each in self.operations), 300)
                raise PawlError(f"{self.files[0]} has no operation '{one_line(name)}'. Give one of: {known}")
            chosen |= fitting
        return [each for each in self.operations if each in chosen]


def load_description(path: str, read: ReadFile) -> ApiDescription:
    texts: dict[str, str] = {}
    document = (linker := RefResolver(lambda name: texts.setdefault(name, read(name)))).load(path)
    version = str(document.get("openapi") or document.get("swagger")) if isinstance(document, dict) else ""
    if not re.match(r"2(\.0)?$|3\.[01]", version):
        raise PawlError(f"{path} is not an OpenAPI description of version 2.0, 3.0 or 3.1. Name one that is.")
    operations, place = [], "its top"
    try:
        for route, item in (document.get("paths") or {}).items():
            for method in (each for each in _METHODS if route.startswith("/") and each in _whole(item)):
                place = f"{method.upper()} {route}"
                operations.append(_operation(document, method, route, _whole(item)))
                _ = operations[-1].fields  # So that a malformed body is told here, with its place.
        servers = list(_servers(document))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else "a part has the wrong form"
        raise PawlError(f"{path} is not valid at {one_line(place)}: {problem}. Run a validator on it.") from None
    counts = Counter(normalize_name(each.name) for each in operations)
    named = [
        replace(each, name=_name_of(each.route)) if counts[normalize_name(each.name)] > 1 else each
        for each in operations
    ]
    return ApiDescription(named, servers, linker.paths, "\n".join(texts.values()))


def _whole(node: Json) -> Json:
    """A `$ref` with more beside it."""
    return {**_whole(node["allOf"][0]), **node} if isinstance(node, dict) and "allOf" in node else node or {}


def _name_of(route: str) -> str:
    first, *rest = re.findall(r"[^\W_]+", route.replace("{", "by/").lower())
    return str(first) + "".join(map(str.capitalize, rest))


def _servers(document: Json) -> Iterator[str]:
    if "swagger" in document:
        host = f"{(document.get('schemes') or ['https'])[0]}://{document['host']}" if document.get("host") else ""
        yield host + document.get("basePath", "")
    for server in document.get("servers") or []:
        url = server["url"]
        for name, variable in (server.get("variables") or {}).items():
            url = url.replace(f"{{{name}}}", str(variable["default"]))
        yield url


def _operation(document: Json, method: str, path: str, item: Json) -> Operation:
    written = document | {"description": ""} | item[method]  # Security and media types are inherited.
    listed = map(_whole, (*(item.get("parameters") or []), *(item[method].get("parameters") or [])))
    parameters = list({(each["name"], each["in"]): each for each in listed}.values())
    declared = {each["name"] for each in parameters if each["in"] == "path"}
    parameters += [{"name": name, "in": "path"} for name in re.findall(r"\{(.+?)\}", path) if name not in declared]
    sent = [each for each in parameters if each["in"] not in ("body", "formData")]
    sent = [each for each in sent if each["in"] != "header" or each["name"].lower() not in _SET_BY_HTTP]
    replies = {str(key).upper(): _whole(each) for key, each in (item[method].get("responses") or {}).items()}
    return Operation(
        name=str(written.get("operationId") or _name_of(f"{method} {path}")),
        method=method.upper(),
        path=path,
        summary=" ".join(filter(None, map(written.get, ("summary", "description")))),
        tags=item[method].get("tags") or [],
        parameters=[_parameter(each, "swagger" in document) for each in sent],
        body=_old_body(parameters, written) if "swagger" in document else _content(_whole(written.get("requestBody"))),
        replies={status: _reply(each, written) for status, each in replies.items() if not status.startswith("X-")},
        credentials=list(_credentials(document, written)),
        is_deprecated=bool(written.get("deprecated")),
    )


def _parameter(written: Json, is_swagger: bool) -> Parameter:
    place, style = written["in"], written.get("style")
    if is_swagger:
        schema, separator = written, _SEPARATORS.get(written.get("collectionFormat", "csv"))
    else:
        schema = written.get("schema") or next(iter((written.get("content") or {"": {}}).values())).get("schema")
        repeats = place == "query" and written.get("explode", style in (None, "form"))
        separator = None if repeats else _SEPARATORS.get(style, ",")
    schema = flatten(schema) | {key: written[key] for key in ("description", "example") if key in written}
    is_required = place == "path" or written.get("required") is True
    is_json = any("json" in media for media in written.get("content") or ())
    return Parameter(str(written["name"]), place, is_required, schema, separator, style == "deepObject", is_json)


def _content(written: Json) -> BodyContent | None:
    if not (kinds := {base_media_type(name): each for name, each in (written.get("content") or {}).items()}):
        return None
    media = min(kinds, key=lambda each: (each != _JSON, not BodyContent(each, {}).is_json, each != FORM))
    schema = (kinds[media] or {}).get("schema") or {}
    return BodyContent(
        _JSON if media in ("*/*", "application/*+json") else media, schema, written.get("required") is True
    )


def _old_content(written: Json, kinds: Sequence[str] | None) -> BodyContent | None:
    return _content(written | {"content": dict.fromkeys(kinds or [_JSON], written)})


def _reply(written: Json, operation: Json) -> BodyContent | None:
    return _old_content(written, operation.get("produces")) if "schema" in written else _content(written)


def _old_body(parameters: Sequence[Json], written: Json) -> BodyContent | None:
    for body in (each for each in parameters if each["in"] == "body"):
        return _old_content(body, written.get("consumes"))
    if not (fields := {each["name"]: each for each in parameters if each["in"] == "formData"}):
        return None
    schema = {"properties": fields, "required": [name for name, each in fields.items() if each.get("required")]}
    return BodyContent(FORM if FORM in (kinds := written.get("consumes") or [FORM]) else kinds[0], schema)


def _credentials(document: Json, written: Json) -> Iterator[Credential]:
    """Those of the first way to log in."""
    schemes = document.get("securityDefinitions") or (document.get("components") or {}).get("securitySchemes") or {}
    for scheme in (schemes[name] for name in next(filter(None, written.get("security") or []), {}) if name in schemes):
        if scheme["type"] == "apiKey":
            yield Credential(scheme["in"], scheme["name"])
        elif scheme["type"] != "mutualTLS":
            yield Credential("basic" if "basic" in (scheme["type"], scheme.get("scheme", "").lower()) else "bearer")
