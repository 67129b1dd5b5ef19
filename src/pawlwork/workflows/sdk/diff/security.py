"""Compares the ways in which a caller may authenticate. A scheme counts by what is sent, and not by its name."""

from collections.abc import Iterator
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import ApiChange, Direction
from pawlwork.workflows.sdk.diff.contract import Contract, Endpoint, Node

_SWAGGER_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}
_FLOW_URLS = ("authorizationUrl", "tokenUrl", "refreshUrl")


class _Credential(NamedTuple):
    kind: str  # Such as "bearer authentication", or "the header x-key".
    scopes: frozenset[str]
    sources: frozenset[str]  # Where a caller can get it.


_Way = frozenset[_Credential]  # All of them are needed together.


def diff_security(
    old: Endpoint, new: Endpoint, old_contract: Contract, new_contract: Contract, direction: Direction
) -> Iterator[ApiChange]:
    before = _ways(old, old_contract)
    after = _ways(new, new_contract)
    if set(before) == set(after):
        return
    lost = [way for way in before if not any(_satisfies(way, other) for other in after)]
    text = f"it takes {_describe(after)}, and took {_describe(before)}"
    if _describe(before) == _describe(after):
        text = f"its tokens come from {_sources(after, before)}, and came from {_sources(before, after)}"
    yield direction.narrowed(text) if lost else direction.widened(text)


def _ways(endpoint: Endpoint, contract: Contract) -> list[_Way]:
    ways = []
    for requirement in endpoint.node["security"] or [{}]:
        credentials = []
        for name, scopes in (requirement or {}).items():
            scheme = contract.security_schemes.get(name) or {"type": name}
            credentials.append(_Credential(_kind(scheme), frozenset(scopes or ()), frozenset(_token_sources(scheme))))
        ways.append(frozenset(credentials))
    return ways


def _kind(scheme: Node) -> str:
    match scheme["type"]:
        case "apiKey" if scheme["in"] == "header":
            return f"the header {scheme['name'].lower()}"
        case "apiKey":
            return f"the {scheme['in']} parameter {scheme['name']}"
        case "http":
            return f"{scheme['scheme'].lower()} authentication"
    return f"{scheme['type']} authentication"


def _token_sources(scheme: Node) -> Iterator[str]:
    if scheme.get("openIdConnectUrl"):
        yield str(scheme["openIdConnectUrl"])
    flows = scheme.get("flows") or {}
    if "flow" in scheme:
        flows = {_SWAGGER_FLOWS.get(scheme["flow"], scheme["flow"]): scheme}
    for name, flow in flows.items():
        if not name.startswith("x-"):
            yield from (f"{flow[key]} ({name})" for key in _FLOW_URLS if flow.get(key))


def _satisfies(held: _Way, needed: _Way) -> bool:
    def serves(have: _Credential, need: _Credential) -> bool:
        return have.kind == need.kind and need.scopes <= have.scopes and have.sources <= need.sources

    return all(any(serves(have, need) for have in held) for need in needed)


def _describe(ways: list[_Way]) -> str:
    texts = []
    for way in ways:
        parts = [f"{one.kind} ({', '.join(sorted(one.scopes))})" if one.scopes else one.kind for one in way]
        texts.append(" with ".join(sorted(parts)) or "no credentials")
    return one_line(" or ".join(sorted(texts)), 200)


def _sources(ways: list[_Way], others: list[_Way]) -> str:
    """Those that the other side lacks, if there are any."""
    own, other = ({url for way in side for one in way for url in one.sources} for side in (ways, others))
    return one_line(", ".join(sorted(own - other or own)), 200) or "no stated place"
