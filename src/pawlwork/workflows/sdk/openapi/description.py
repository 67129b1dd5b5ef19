"""An API description and its operations, in a form that is the same for every OpenAPI version."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.loader import Json, ReadFile, RefResolver, merge_reference
from pawlwork.workflows.sdk.openapi.schemas import Schema, flatten, outline

FORM_MEDIA_TYPE = "application/x-www-form-urlencoded"
PATH_PARAMETER = re.compile(r"\{(.+?)\}")

_JSON_MEDIA_TYPE = "application/json"
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch")
_SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|", "spaceDelimited": " ", "pipeDelimited": "|"}
_HEADERS_SET_BY_THE_CLIENT = ("accept", "content-type", "authorization")


def normalize_name(name: str) -> str:
    """Gives the same result for `putTags`, `PutTags`, `put_tags` and `put-tags`."""
    return re.sub(r"[\W_]", "", name).casefold()


def base_media_type(media: str) -> str:
    """Drops parameters such as `charset`."""
    return media.partition(";")[0].strip().lower()


def _is_json(media: str) -> bool:
    return "json" in media and "ndjson" not in media


class Parameter(NamedTuple):
    name: str
    location: str  # path, query, header or cookie.
    is_required: bool
    schema: Schema
    separator: str | None  # Goes between a list's items. With None, the name is repeated for each item.
    is_deep_object: bool = False  # An object that is sent as name[key]=value.
    is_json: bool = False  # The value is sent as one JSON string.


class BodyContent(NamedTuple):
    media: str
    schema: Schema
    is_required: bool = True
    deep_objects: tuple[str, ...] = ()  # The fields of a form that are sent as name[key]=value.

    @property
    def is_json(self) -> bool:
        return _is_json(self.media)


class Credential(NamedTuple):
    kind: str  # bearer, basic, or the location of an API key.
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
    replies: dict[str, BodyContent | None]  # By status, which may also be `4XX` or `DEFAULT`.
    credentials: Sequence[Credential]
    is_deprecated: bool
    is_internal: bool = False

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def error_statuses(self) -> list[str]:
        return [status for status in self.replies if status.startswith(("4", "5"))]

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def fields(self) -> dict[str, Schema]:
        """The body's top-level fields, which a caller sets in the same way as parameters."""
        if not self.body:
            return {}
        fields = {}
        for name, declared in flatten(self.body.schema).get("properties", {}).items():
            schema = flatten(declared)
            if not schema.get("readOnly"):
                fields[name] = schema
        return fields

    def outline(self) -> dict[str, Json]:
        """Returns a short description of the operation for a prompt."""
        parameters = []
        for parameter in self.parameters:
            basics = {"name": parameter.name, "in": parameter.location, "required": parameter.is_required}
            parameters.append(basics | outline(parameter.schema))
        body = None
        if self.body:
            body = {"media": self.body.media, **outline(self.body.schema)}
        replies = {}
        for status, content in self.replies.items():
            replies[status] = outline(content.schema, 3) if content else None
        return {
            "name": self.name,
            "route": self.route,
            "summary": self.summary,
            "parameters": parameters,
            "body": body,
            "replies": replies,
        }


@dataclass(frozen=True)
class ApiDescription:
    operations: Sequence[Operation]
    servers: Sequence[str]
    files: Sequence[str]  # The main file, and then those that it refers to.
    text: str = field(repr=False)  # The text of all those files.

    @property
    def base_path(self) -> str:
        if not self.servers:
            return ""
        return urlsplit(self.servers[0]).path.rstrip("/")

    def operation_at(self, method: str, path: str) -> Operation | None:
        """Finds the operation that a request is for. `/users/me` takes precedence over `/users/{id}`."""
        candidates = []
        for operation in self.operations:
            fixed_parts = re.split(r"\{.+?\}", self.base_path + operation.path)
            pattern = "[^/]+".join(map(re.escape, fixed_parts))
            if operation.method == method and re.fullmatch(pattern, path):
                candidates.append(operation)
        return min(candidates, key=lambda operation: operation.path.count("{"), default=None)

    def select_operations(self, selectors: Sequence[str]) -> list[Operation]:
        """Each selector is a name in any spelling, a route, a tag, or a glob of names."""
        selected: set[Operation] = set()
        for selector in selectors:
            matches = self._match(selector)
            if not matches:
                names = one_line(", ".join(operation.name for operation in self.operations), 300)
                raise PawlError(f"{self.files[0]} has no operation '{one_line(selector)}'. Give one of: {names}")
            selected.update(matches)
        return [operation for operation in self.operations if operation in selected]

    def _match(self, selector: str) -> list[Operation]:
        exact_matches = []
        group_matches = []
        for operation in self.operations:
            if selector == operation.route or normalize_name(selector) == normalize_name(operation.name):
                exact_matches.append(operation)
            if selector in operation.tags or fnmatchcase(operation.name, selector):
                group_matches.append(operation)
        if exact_matches and "*" not in selector:
            return exact_matches
        return group_matches


def load_description(path: str, read: ReadFile) -> ApiDescription:
    resolver = RefResolver(read)
    document = resolver.load(path)
    if not _has_supported_version(document):
        raise PawlError(f"{path} is not an OpenAPI description of version 2.0, 3.0 or 3.1. Name one that is.")
    operations = []
    position = "its top"
    try:
        for method, route, path_item in _routes(document):
            position = f"{method.upper()} {route}"
            operation = _read_operation(document, method, route, path_item)
            _ = operation.fields  # A malformed body fails here, where its position is known.
            operations.append(operation)
        servers = _read_servers(document)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else "a part has the wrong form"
        raise PawlError(f"{path} is not valid at {one_line(position)}: {problem}. Run a validator on it.") from None
    return ApiDescription(
        operations=_with_unique_names(operations),
        servers=servers,
        files=list(resolver.texts),
        text="\n".join(resolver.texts.values()),
    )


def _has_supported_version(document: Json) -> bool:
    if not isinstance(document, dict):
        return False
    version = str(document.get("openapi") or document.get("swagger"))
    return bool(re.match(r"2(\.0)?$|3\.[01]", version))


def _routes(document: Json) -> Iterator[tuple[str, str, Json]]:
    """Yields each operation's method, path and path item."""
    for route, node in (document.get("paths") or {}).items():
        if not route.startswith("/"):
            continue
        path_item = merge_reference(node)
        for method in _METHODS:
            if method in path_item:
                yield method, route, path_item


def _with_unique_names(operations: list[Operation]) -> list[Operation]:
    """Operations that share a name are named after their routes instead."""
    counts = Counter(normalize_name(operation.name) for operation in operations)
    renamed = []
    for operation in operations:
        if counts[normalize_name(operation.name)] > 1:
            operation = replace(operation, name=_name_from_route(operation.route))
        renamed.append(operation)
    return renamed


def _name_from_route(route: str) -> str:
    """`GET /emails/{id}` becomes `getEmailsById`."""
    words: list[str] = re.findall(r"[^\W_]+", route.replace("{", "by/").lower())
    return words[0] + "".join(map(str.capitalize, words[1:]))


def _read_servers(document: Json) -> list[str]:
    servers = []
    if "swagger" in document:
        origin = ""
        if document.get("host"):
            schemes = document.get("schemes") or ["https"]
            origin = f"{schemes[0]}://{document['host']}"
        servers.append(origin + document.get("basePath", ""))
    for server in document.get("servers") or []:
        url = server["url"]
        for name, variable in (server.get("variables") or {}).items():
            url = url.replace(f"{{{name}}}", str(variable["default"]))
        servers.append(url)
    return servers


def _read_operation(document: Json, method: str, path: str, path_item: Json) -> Operation:
    node = path_item[method]
    with_inherited = document | {"description": ""} | node  # Security and media types are inherited.
    is_swagger = "swagger" in document
    declarations = _declared_parameters(path, path_item, node)
    parameters = [_read_parameter(declared, is_swagger) for declared in declarations if _is_parameter(declared)]
    if is_swagger:
        body = _read_swagger_body(declarations, with_inherited)
    else:
        body = _read_content(merge_reference(with_inherited.get("requestBody")))
    summary_parts = [with_inherited[key] for key in ("summary", "description") if with_inherited.get(key)]
    return Operation(
        name=str(with_inherited.get("operationId") or _name_from_route(f"{method} {path}")),
        method=method.upper(),
        path=path,
        summary=" ".join(summary_parts),
        tags=node.get("tags") or [],
        parameters=parameters,
        body=body,
        replies=_read_replies(node, with_inherited.get("produces")),
        credentials=_read_credentials(document, with_inherited.get("security") or []),
        is_deprecated=bool(with_inherited.get("deprecated")),
        is_internal=node.get("x-internal") is True,
    )


def _declared_parameters(path: str, path_item: Json, operation: Json) -> list[Json]:
    """The operation's parameters override those of its path. An undeclared path parameter is added."""
    parameters = {}
    for node in (*(path_item.get("parameters") or []), *(operation.get("parameters") or [])):
        parameter = merge_reference(node)
        parameters[parameter["name"], parameter["in"]] = parameter
    undeclared = [name for name in PATH_PARAMETER.findall(path) if (name, "path") not in parameters]
    return list(parameters.values()) + [{"name": name, "in": "path"} for name in undeclared]


def _is_parameter(declared: Json) -> bool:
    """Swagger lists the body among the parameters, and some descriptions list standard headers."""
    if declared["in"] == "header":
        return declared["name"].lower() not in _HEADERS_SET_BY_THE_CLIENT
    return declared["in"] not in ("body", "formData")


def _read_parameter(declared: Json, is_swagger: bool) -> Parameter:
    if is_swagger:
        schema = flatten(declared)
        separator = _SEPARATORS.get(declared.get("collectionFormat", "csv"))
    else:
        schema = flatten(_parameter_schema(declared))
        separator = _parameter_separator(declared)
    for key in ("description", "example"):
        if key in declared:
            schema[key] = declared[key]
    return Parameter(
        name=str(declared["name"]),
        location=declared["in"],
        is_required=declared["in"] == "path" or declared.get("required") is True,
        schema=schema,
        separator=separator,
        is_deep_object=declared.get("style") == "deepObject",
        is_json=any("json" in media for media in declared.get("content") or ()),
    )


def _parameter_schema(declared: Json) -> Json:
    if declared.get("schema"):
        return declared["schema"]
    if declared.get("content"):
        first_content = next(iter(declared["content"].values()))
        return first_content.get("schema")
    return None


def _parameter_separator(declared: Json) -> str | None:
    style = declared.get("style")
    explodes_by_default = style in (None, "form")
    if declared["in"] == "query" and declared.get("explode", explodes_by_default):
        return None
    return _SEPARATORS.get(style, ",")


def _read_content(node: Json) -> BodyContent | None:
    """Picks one of the media types on offer: JSON, else a form, else the first."""
    offered = {base_media_type(media): content for media, content in (node.get("content") or {}).items()}
    if not offered:
        return None
    media = min(offered, key=lambda media: (media != _JSON_MEDIA_TYPE, not _is_json(media), media != FORM_MEDIA_TYPE))
    schema = (offered[media] or {}).get("schema") or {}
    encodings = (offered[media] or {}).get("encoding") or {}
    deep_objects = tuple(name for name, encoding in encodings.items() if encoding.get("style") == "deepObject")
    if media in ("*/*", "application/*+json"):
        media = _JSON_MEDIA_TYPE
    return BodyContent(media, schema, is_required=node.get("required") is True, deep_objects=deep_objects)


def _read_swagger_content(node: Json, media_types: Sequence[str] | None) -> BodyContent | None:
    content = dict.fromkeys(media_types or [_JSON_MEDIA_TYPE], node)
    return _read_content(node | {"content": content})


def _read_replies(operation: Json, swagger_media_types: Sequence[str] | None) -> dict[str, BodyContent | None]:
    replies = {}
    for key, node in (operation.get("responses") or {}).items():
        status = str(key).upper()
        if status.startswith("X-"):
            continue
        reply = merge_reference(node)
        if "schema" in reply:
            replies[status] = _read_swagger_content(reply, swagger_media_types)
        else:
            replies[status] = _read_content(reply)
    return replies


def _read_swagger_body(declarations: Sequence[Json], operation: Json) -> BodyContent | None:
    for declared in declarations:
        if declared["in"] == "body":
            return _read_swagger_content(declared, operation.get("consumes"))
    fields = {declared["name"]: declared for declared in declarations if declared["in"] == "formData"}
    if not fields:
        return None
    required = [name for name, declared in fields.items() if declared.get("required")]
    media_types = operation.get("consumes") or [FORM_MEDIA_TYPE]
    media = FORM_MEDIA_TYPE if FORM_MEDIA_TYPE in media_types else media_types[0]
    return BodyContent(media, {"properties": fields, "required": required})


def _read_credentials(document: Json, requirements: Json) -> list[Credential]:
    """Returns the credentials of the first way to authenticate."""
    schemes = document.get("securityDefinitions") or (document.get("components") or {}).get("securitySchemes") or {}
    first_requirement: Json = next((requirement for requirement in requirements if requirement), {})
    credentials = []
    for name in first_requirement:
        if name not in schemes:
            continue
        scheme = schemes[name]
        if scheme["type"] == "apiKey":
            credentials.append(Credential(scheme["in"], scheme["name"]))
        elif scheme["type"] != "mutualTLS":
            is_basic = "basic" in (scheme["type"], scheme.get("scheme", "").lower())
            credentials.append(Credential("basic" if is_basic else "bearer"))
    return credentials
