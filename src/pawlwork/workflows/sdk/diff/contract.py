"""All that a description promises to callers, with OpenAPI 2.0 restated in the terms of version 3.

`ApiDescription` keeps one way to call each operation, which is what a case needs. A diff needs every way.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit

from pawlwork.workflows.sdk.diff.changes import other_keys
from pawlwork.workflows.sdk.diff.forms import Form, FormReader
from pawlwork.workflows.sdk.openapi.description import FORM_MEDIA_TYPE, PATH_PARAMETER, load_description
from pawlwork.workflows.sdk.openapi.loader import METHODS, Json, ReadFile, RefResolver, merge_reference

Node = dict[str, Json]

_SWAGGER_STYLES = {
    "csv": (None, False),
    "multi": ("form", True),
    "ssv": ("spaceDelimited", False),
    "pipes": ("pipeDelimited", False),
}
_SWAGGER_PARAMETER_KEYS = ("name", "in", "required", "allowEmptyValue", "collectionFormat")


class Discriminator(NamedTuple):
    field: str
    subtypes: dict[str, Json]  # The schema for each value of the field.


@dataclass(frozen=True)
class Endpoint:
    """An operation, a webhook or a callback, with all that it inherits from its path and from the document."""

    method: str
    path: str  # A webhook has its name here, and a callback its expression.
    node: Node

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def is_webhook(self) -> bool:
        return not self.path.startswith("/")

    @property
    def servers(self) -> list[str]:
        """Each server's URL, with its variables at their defaults."""
        urls = []
        for server in self.node["servers"]:
            url = server["url"]
            for name, variable in (server.get("variables") or {}).items():
                url = url.replace(f"{{{name}}}", str(variable.get("default")))
            urls.append(url.rstrip("/"))
        return urls

    @property
    def base_path(self) -> str:
        return urlsplit(next(iter(self.servers), "")).path


class Contract:
    def __init__(self, path: str, read: ReadFile) -> None:
        resolver = RefResolver(read)
        self.description = load_description(path, read)  # Reports what is wrong with the file.
        self.document: Node = resolver.load(path)
        self.size = resolver.size
        self.reader = FormReader(resolver.names)
        self._names = resolver.names
        self._mapped = resolver.mapped_schemas
        self._discriminators: dict[int, Discriminator] = {}

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        path_items = {path: item for path, item in (self.document.get("paths") or {}).items() if path.startswith("/")}
        for name, item in (self.document.get("webhooks") or {}).items():
            path_items[f"webhook {name}"] = item
        return self.endpoints_in(path_items)

    def endpoints_in(self, path_items: Mapping[str, Json]) -> list[Endpoint]:
        endpoints = []
        for path, node in path_items.items():
            item = merge_reference(node)
            for method in METHODS:
                if method in item:
                    endpoints.append(Endpoint(method.upper(), path, self._read_operation(path, item, method)))
        return endpoints

    @cached_property
    def security_schemes(self) -> Node:
        schemes = self.document.get("securityDefinitions") or self._components.get("securitySchemes") or {}
        return {name: merge_reference(scheme) for name, scheme in schemes.items()}

    @property
    def _components(self) -> Node:
        return self.document.get("components") or {}

    def _read_operation(self, path: str, item: Node, method: str) -> Node:
        document = self.document
        own = merge_reference(item[method])
        node: Node = {"servers": [], "security": []}
        if path.startswith("/"):
            node = {"servers": self._servers(own), "security": document.get("security") or []}
        node |= other_keys(item, *METHODS) | own

        parameters = {}
        for declared in map(merge_reference, (*(item.get("parameters") or []), *(own.get("parameters") or []))):
            parameters[declared["in"], declared["name"]] = declared
        for name in PATH_PARAMETER.findall(path) if path.startswith("/") else ():
            parameters.setdefault(("path", name), {"name": name, "in": "path"})
        node["parameters"] = list(parameters.values())
        if "swagger" in document:
            return _from_swagger(node, document)
        return node

    def _servers(self, operation: Node) -> list[Json]:
        document = self.document
        if "swagger" not in document:
            return document.get("servers") or []
        base_path = document.get("basePath", "")
        if not document.get("host"):
            return [{"url": base_path}] if base_path else []
        schemes = operation.get("schemes") or document.get("schemes") or ["https"]
        return [{"url": f"{scheme}://{document['host']}{base_path}"} for scheme in schemes]

    def discriminator_of(self, form: Form) -> Discriminator | None:
        """A subtype that the mapping leaves out is sent under its schema's name, so that name is on the wire."""
        if not form.all("discriminator"):
            return None
        declared = form.all("discriminator")[0]
        if id(declared) not in self._discriminators:
            field = declared if isinstance(declared, str) else declared["propertyName"]
            subtypes = dict(self._mapped.get(id(declared), {}))
            mapped = set(map(id, subtypes.values()))
            for name, schema in self._subtypes.get(id(declared), {}).items():
                if id(schema) not in mapped:
                    subtypes.setdefault(name, schema)
            self._discriminators[id(declared)] = Discriminator(str(field), subtypes)
        return self._discriminators[id(declared)]

    @cached_property
    def _subtypes(self) -> dict[int, dict[str, Json]]:
        """For each discriminator's id: the named branches beside it, or else the schemas that extend its owner."""
        subtypes: dict[int, dict[str, Json]] = {}
        for owner in _mappings_in(self.document):
            if "discriminator" in owner and _branches(owner):
                named = {self._names[id(branch)]: branch for branch in _branches(owner) if id(branch) in self._names}
                subtypes[id(owner["discriminator"])] = named
        for name, schema in (self.document.get("definitions") or self._components.get("schemas") or {}).items():
            for parent in _mappings_in(schema, only_through="allOf"):
                if parent is not schema and "discriminator" in parent and not _branches(parent):
                    subtypes.setdefault(id(parent["discriminator"]), {})[name] = schema
        return subtypes


def _branches(schema: Node) -> list[Json]:
    branches = schema.get("oneOf") or schema.get("anyOf")
    return branches if isinstance(branches, list) else []


def _mappings_in(root: Json, only_through: str | None = None) -> Iterator[Node]:
    pending = [root]
    seen = set()
    while pending:
        node = pending.pop()
        if not isinstance(node, dict | list) or id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, list):
            pending += node
        else:
            yield node
            pending += [node.get(only_through)] if only_through else node.values()


def _from_swagger(operation: Node, document: Node) -> Node:
    consumes = operation.get("consumes") or document.get("consumes") or []
    produces = operation.get("produces") or document.get("produces") or []
    node = other_keys(operation, "consumes", "produces", "schemes")
    node["parameters"] = []
    form_fields = []
    for declared in operation["parameters"]:
        if declared["in"] == "body":
            node["requestBody"] = other_keys(declared, "name", "in", "schema") | _content(declared, consumes)
        elif declared["in"] == "formData":
            form_fields.append(declared)
        else:
            node["parameters"].append(_parameter_from_swagger(declared))
    if form_fields:
        node["requestBody"] = _form_from_swagger(form_fields, consumes)
    node["responses"] = {}
    for status, declared in (operation.get("responses") or {}).items():
        if not status.startswith("x-"):
            reply = merge_reference(declared)
            headers = {name: _parameter_from_swagger(header) for name, header in (reply.get("headers") or {}).items()}
            node["responses"][status] = other_keys(reply, "schema") | _content(reply, produces) | {"headers": headers}
    return node


def _content(node: Node, media_types: Sequence[str]) -> Node:
    if "schema" not in node:
        return {}
    return {"content": {media: {"schema": node["schema"]} for media in media_types or ["application/json"]}}


def _parameter_from_swagger(declared: Node) -> Node:
    parameter = {key: declared[key] for key in _SWAGGER_PARAMETER_KEYS if key in declared}
    collection_format = parameter.pop("collectionFormat", "csv")
    style, explode = _SWAGGER_STYLES.get(collection_format, (collection_format, False))
    return parameter | {"style": style, "explode": explode, "schema": other_keys(declared, *_SWAGGER_PARAMETER_KEYS)}


def _form_from_swagger(fields: Sequence[Node], consumes: Sequence[str]) -> Node:
    properties = {}
    for declared in fields:
        schema = other_keys(declared, "name", "in", "required")
        if schema.get("type") == "file":
            schema |= {"type": "string", "format": "binary"}
        properties[declared["name"]] = schema
    required = [declared["name"] for declared in fields if declared.get("required")]
    form = {"schema": {"type": "object", "properties": properties, "required": required}}
    return {"required": bool(required)} | _content(form, consumes or [FORM_MEDIA_TYPE])
