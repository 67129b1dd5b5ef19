"""Nested values in a form body, which are written as `items[0][price]=5`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from pawlwork.workflows.sdk.openapi.loader import Json, as_text

_MAX_DEPTH = 32


def bracket_pairs(fields: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from bracket_pairs({f"{name}[{key}]": item for key, item in value.items()})
        elif isinstance(value, list):
            yield from bracket_pairs({f"{name}[{index}]": item for index, item in enumerate(value)})
        else:
            yield name, as_text(value)


def decode_form(pairs: Iterable[tuple[str, str]], parse: Callable[[str], Json]) -> dict[str, Json]:
    """Gives the same for `a=1&a=2`, `a[]=1&a[]=2`, `a[0]=1&a[1]=2`, and JSON in `a`. A list of one is its item."""
    root: dict[str | None, Json] = {}
    for name, text in pairs:
        value = parse(text)
        if isinstance(value, (dict, list)):
            for inner_name, inner_text in bracket_pairs({_next_name(root, name): value}):
                _insert(root, inner_name, parse(inner_text))
        else:
            _insert(root, name, value)
    return {str(name): _simplify(node) for name, node in root.items()}


def _next_name(root: Mapping[str | None, Json], name: str) -> str:
    """Each JSON value of a repeated name is an item of its own."""
    return f"{name}[{len(root.get(name, {}))}]"


def _insert(node: dict[str | None, Json], name: str, value: Json) -> None:
    """A node keeps its own values in a list under the key None."""
    for key in re.findall(r"[^\[\]]+", name)[:_MAX_DEPTH] or [name]:
        node = node.setdefault(key, {})
    node.setdefault(None, []).append(value)


def _simplify(node: dict[str | None, Json]) -> Json:
    fields = {key: _simplify(child) for key, child in node.items() if key is not None}
    items = list(node.get(None, []))
    if set(fields) == set(map(str, range(len(fields)))):
        items += [fields[str(index)] for index in range(len(fields))]
    else:
        items.append(fields)
    return items[0] if len(items) == 1 else items
