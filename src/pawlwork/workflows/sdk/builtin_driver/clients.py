"""Finds how to give an SDK's client its address and its credentials."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pawlwork.workflows.sdk.builtin_driver.signatures import Listing, Signature, Slot, SlotPath, to_arguments
from pawlwork.workflows.sdk.openapi.description import normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json

# The names under which SDKs take each setting, normalized.
_NAMES = {
    "base_url": re.compile(r"(api|server|base)*(base|url|uri|endpoint)|(api)?(host|address)|basepath"),
    "token": re.compile(r"(api|auth|access|bearer|secret)*(token|key)|auth"),
    "username": re.compile(r"user(name)?"),
}
_VARIABLES = {
    "base_url": re.compile(r"""["'.]([A-Z][A-Z\d_]*_(?:(?:BASE|API|SERVER)_URL|HOST|ENDPOINT))\b"""),
    "token": re.compile(r"""["'.]([A-Z][A-Z\d_]*_(?:API_KEY|TOKEN))\b"""),
}


class Client(NamedTuple):
    name: str
    arguments: dict[str, Json]
    given_as: dict[str, str]  # For each setting that it gets, the name of the argument or the environment variable.

    @property
    def request(self) -> dict[str, Json]:
        return {"client": self.name, "settings": self.arguments}

    def __str__(self) -> str:
        return f"{self.name}, with {' and '.join(self.given_as.values())}"


def find_variables(sources: Iterable[str]) -> dict[str, str]:
    """Returns the environment variables that the source reads, each with the setting that it seems to be for."""
    variables = {}
    for text in sources:
        for setting, pattern in _VARIABLES.items():
            variables.update(dict.fromkeys(pattern.findall(text), setting))
    return variables


def find_clients(listing: Listing, settings: Mapping[str, str], variables: Mapping[str, str]) -> list[Client]:
    """Returns the clients that take an address. If there is none, an environment variable may do."""
    clients = []
    for signature in listing.signatures:
        client = _fill_constructor(listing, signature, settings)
        if client:
            clients.append(client)
    from_environment = {setting: f"${name}" for name, setting in variables.items()}
    with_address = [client for client in clients if "base_url" in client.given_as]
    if not with_address and "base_url" in from_environment:
        with_address = clients
    synchronous = [client for client in with_address if "async" not in client.name.lower()]
    return [client._replace(given_as=from_environment | client.given_as) for client in synchronous or with_address]


def _fill_constructor(listing: Listing, signature: Signature, settings: Mapping[str, str]) -> Client | None:
    """Returns None if the constructor needs something that is not a setting."""
    slots = listing.slots(signature)
    values: dict[SlotPath, Json] = {}
    given_as = {}
    for setting, value in settings.items():
        matches = [slot for slot in slots if _takes(listing, slot, setting)]
        if matches:
            values[matches[0].path] = value
            given_as[setting] = ".".join(matches[0].path)
    for slot in slots:
        if slot.is_required and slot.path not in values:
            if "object" not in listing.kinds(slot.member.type):
                return None
            values[slot.path] = {}
    return Client(signature.name, to_arguments(values), given_as)


def _takes(listing: Listing, slot: Slot, setting: str) -> bool:
    if listing.kinds(slot.member.type).isdisjoint({"string", "any"}):
        return False
    if setting in _NAMES:
        return bool(_NAMES[setting].fullmatch(slot.name))
    return slot.name == normalize_name(setting)
