"""Holds the exchanges of the GitLab test server to the routes and types of GitLab's own Go client."""

import re
from functools import cache
from pathlib import Path

_FUNCTION = re.compile(r"(?ms)^func \(s \*\w+\) \w+\((?P<parameters>[^\n]*?)\) \((?P<result>[^,\n]+),.*?^}")
_STRUCT = re.compile(r"(?ms)^type (\w+) struct {\n(.*?)^}")
_FIELD = re.compile(r'(?m)^\t(?:\w+ +(?P<type>\S+) +`[^`]*?(?:json|url):"(?P<name>\w+)[^`]*`|(?P<embedded>\w+)$)')
_SCALARS = {"string": str, "bool": bool, "int": int, "int64": int}
_PAGING = {"page", "per_page"}


def problems(exchanges, folder):
    """One line for each route, parameter or field of a reply that the client does not know."""
    client = _load(folder)
    return [f"{item.method} {item.path}: {problem}" for item in exchanges for problem in client.check(item)]


class _Client:
    def __init__(self, folder):
        source = "\n".join(file.read_text() for file in Path(folder).glob("*.go") if not file.stem.endswith("_test"))
        self._structs = dict(_STRUCT.findall(source))
        self._routes = []
        for function in _FUNCTION.finditer(source):
            if path := re.search(r'withPath\("([^"]+)"', function[0]):
                method = re.search(r"withMethod\(http\.Method(\w+)", function[0])
                pattern = f"{method[1].upper() if method else 'GET'} /{path[1]}"
                pattern = re.escape(pattern).replace("%s", "[^/]+").replace("%d", r"\d+")
                options = re.search(r"\bopts? \*(\w+)", function["parameters"])
                self._routes.append((pattern, options and options[1], function["result"]))

    def check(self, exchange):
        routes = [route for route in self._routes if re.fullmatch(route[0], f"{exchange.method} {exchange.path}")]
        sent = {name: value for name, value in (exchange.body or exchange.query).items() if name not in _PAGING}
        reply = exchange.reply if exchange.status < 300 and not isinstance(exchange.reply, bytes) else None
        attempts = [[*self._misfits(sent, options), *self._misfits(reply, result)] for _, options, result in routes]
        return min(attempts, key=len, default=["no such route"])

    def _misfits(self, value, go_type):
        name = (go_type or "").lstrip("*[]")
        if isinstance(value, list):
            for item in value:
                yield from self._misfits(item, name)
        elif isinstance(value, dict):
            fields = self._fields(name)
            for key, item in value.items():
                yield from self._misfits(item, fields[key]) if key in fields else [f"{name} has no field {key}"]
        elif value is not None and not isinstance(value, _SCALARS.get(name, object)):
            yield f"{value!r} is no {name}"

    def _fields(self, name):
        fields = {}
        for field in _FIELD.finditer(self._structs.get(name, "")):
            fields |= self._fields(field["embedded"]) if field["embedded"] else {field["name"]: field["type"]}
        return fields


_load = cache(_Client)
