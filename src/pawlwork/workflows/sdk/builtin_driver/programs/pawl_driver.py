"""Lists and calls the public methods of the Python SDK in the current folder. ../program.py has the protocol."""

import asyncio
import collections.abc
import contextlib
import dataclasses
import datetime
import enum
import importlib
import inspect
import json
import os
import sys
import types
import typing
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NOT_THE_SDK = ("test", "tests", "docs", "examples", "scripts", "conformance")
MAX_DEPTH = 4
FORMATS = {datetime.datetime: "date-time", datetime.date: "date", uuid.UUID: "uuid"}
TYPES: dict[str, Any] = {}
PACKAGES = {
    path.parent.name: importlib.import_module(path.parent.name)
    for path in sorted([*Path().glob("*/__init__.py"), *Path().glob("src/*/__init__.py")])
    if path.parent.name not in NOT_THE_SDK
}


def is_own(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] in PACKAGES


def exported_classes() -> dict[str, Any]:
    classes = {}
    for package_name, package in PACKAGES.items():
        for name, value in vars(package).items():
            if inspect.isclass(value) and is_own(value) and not name.startswith("_"):
                classes[f"{package_name}.{name}"] = value
    return classes


def is_data(cls: Any) -> bool:
    return issubclass(cls, (dict, enum.Enum, BaseException)) or hasattr(cls, "model_fields")


# Signatures.


def hints_of(thing: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(thing)
    except (NameError, TypeError, AttributeError):
        return dict(getattr(thing, "__annotations__", {}))


def unwrapped(hint: Any) -> Any:
    """Drops `Annotated`, `NotRequired` and the like, and the `None` of an optional."""
    origin = typing.get_origin(hint)
    if origin is typing.Annotated or getattr(origin, "_name", "") in ("Required", "NotRequired"):
        return unwrapped(typing.get_args(hint)[0])
    options = options_of(hint)
    return unwrapped(options[0]) if len(options) == 1 else hint


def options_of(hint: Any) -> list[Any]:
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return []
    return [option for option in typing.get_args(hint) if option is not type(None)]


def parameters_of(function: Any) -> dict[str, tuple[Any, bool]]:
    """Each parameter's type, and whether it is required."""
    hints = hints_of(function)
    parameters = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name != "self" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            parameters[name] = hints.get(name) or class_named_like(name), parameter.default is parameter.empty
    return parameters


def class_named_like(parameter: str) -> Any:
    """Generated clients take an `api_client` and a `configuration` without saying their types."""
    if parameter in ("api_client", "configuration"):
        for cls in exported_classes().values():
            if cls.__name__.lower() == parameter.replace("_", ""):
                return cls
    return Any


def fields_of(cls: Any) -> dict[str, tuple[Any, bool]]:
    if hasattr(cls, "model_fields"):
        return {name: (field.annotation, field.is_required()) for name, field in cls.model_fields.items()}
    if hasattr(cls, "__required_keys__"):
        return {name: (hint, name in cls.__required_keys__) for name, hint in hints_of(cls).items()}
    return parameters_of(cls.__init__)


def describe_fields(fields: dict[str, tuple[Any, bool]], owner: Any = None) -> list[Any]:
    described = []
    for name, (hint, is_required) in fields.items():
        alias = getattr(getattr(owner, "model_fields", {}).get(name), "alias", None)
        described.append({"name": name, "type": describe(hint), "is_required": is_required, "alias": alias or ""})
    return described


def describe(hint: Any) -> str:
    """Returns the type's key in TYPES."""
    hint = unwrapped(hint)
    key = f"{hint!r} {id(hint)}" if inspect.isclass(hint) else repr(hint)
    if key not in TYPES:
        TYPES[key] = {}  # A type may contain itself.
        TYPES[key] = shape_of(hint)
    return key


def shape_of(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if options_of(hint):
        return {"kind": "union", "options": [describe(option) for option in options_of(hint)]}
    if origin is typing.Literal:
        return {"kind": "any", "values": [value for value in arguments if isinstance(value, (str, int))]}
    if origin is Any or origin is object or not inspect.isclass(origin):
        return {"kind": "any"}
    if issubclass(origin, enum.Enum):
        return {"kind": "any", "values": [member.value for member in origin]}
    if origin in FORMATS:
        return {"kind": "string", "format": FORMATS[origin]}
    scalars = {"boolean": bool, "number": (int, float), "string": (str, bytes)}
    for kind, classes in scalars.items():
        if issubclass(origin, classes):  # type: ignore[arg-type]
            return {"kind": kind}
    if is_own(origin):
        return {"kind": "object", "fields": describe_fields(fields_of(origin), origin)}
    if issubclass(origin, collections.abc.Mapping):
        return {"kind": "map", "item": describe(arguments[1] if arguments else Any)}
    if issubclass(list, origin) or origin in (set, tuple):
        return {"kind": "list", "item": describe(arguments[0] if arguments else Any)}
    return {"kind": "other"}


def list_clients() -> list[Any]:
    clients = []
    for name, cls in exported_classes().items():
        if not is_data(cls) and not inspect.isabstract(cls):
            clients.append({"name": name, "parameters": describe_fields(fields_of(cls))})
    for name, package in PACKAGES.items():  # Some SDKs are configured through the variables of their package.
        variables = {key: (str, False) for key, value in vars(package).items() if value is None or type(value) is str}
        clients.append({"name": name, "parameters": describe_fields(variables)})
    return clients


def methods_of(owner: Any, prefix: str, ancestors: tuple[Any, ...] = ()) -> Iterator[Any]:
    for name in dir(owner):
        member = None
        if not name.startswith("_"):
            with contextlib.suppress(Exception):
                member = getattr(owner, name)
        if not is_own(member) or any(member is ancestor for ancestor in ancestors):
            continue
        if inspect.isroutine(member):
            needs_instance = "self" in inspect.signature(member).parameters
            code = getattr(inspect.unwrap(member), "__code__", None)
            if code and not needs_instance:
                parameters = describe_fields(parameters_of(member))
                path = os.path.relpath(code.co_filename)
                yield {"name": prefix + name, "path": path, "line": code.co_firstlineno, "parameters": parameters}
        elif len(ancestors) < MAX_DEPTH and not is_data(member if inspect.isclass(member) else type(member)):
            yield from methods_of(member, f"{prefix}{name}.", (*ancestors, owner))


# Calls.


def build(value: Any, hint: Any) -> Any:
    """Turns JSON into a value of the type."""
    hint = unwrapped(hint)
    if options_of(hint):
        return build(value, next((option for option in options_of(hint) if fits(value, option)), Any))
    shape = TYPES[describe(hint)]
    arguments = typing.get_args(hint)
    if shape["kind"] == "list":
        return [build(item, arguments[0] if arguments else Any) for item in value]
    if shape["kind"] == "map":
        return {key: build(item, arguments[1] if arguments else Any) for key, item in value.items()}
    if shape["kind"] == "object":
        return build_object(value, typing.get_origin(hint) or hint)
    if hint in (datetime.datetime, datetime.date):
        return hint.fromisoformat(value)
    if hint is uuid.UUID or isinstance(hint, enum.EnumMeta):
        return hint(value)
    return value.encode() if hint is bytes else value


def build_object(values: dict[str, Any], cls: Any) -> Any:
    fields = fields_of(cls)
    built = {}
    for name, value in values.items():
        alias = getattr(getattr(cls, "model_fields", {}).get(name), "validation_alias", None)
        built[alias if isinstance(alias, str) else name] = build(value, fields[name][0])
    return cls(**built)


def fits(value: Any, hint: Any) -> bool:
    shape = TYPES[describe(hint)]
    if shape["kind"] == "object":
        return isinstance(value, dict) and set(value) <= {field["name"] for field in shape["fields"]}
    if "values" in shape:
        return value in shape["values"]
    kinds = {dict: "map", list: "list", str: "string", bool: "boolean"}
    return shape["kind"] in ("any", kinds.get(type(value), "number"))


def make_client(name: str, arguments: dict[str, Any]) -> Any:
    if name not in PACKAGES:
        return build_object(arguments, exported_classes()[name])
    vars(PACKAGES[name]).update(arguments)
    return PACKAGES[name]


def to_json(value: Any, depth: int = 0) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat()
    if depth > 20:
        return None
    if isinstance(value, (list, tuple, set)):
        return [to_json(item, depth + 1) for item in value]
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif is_own(value) and not isinstance(value, collections.abc.Mapping):
        value = public_attributes(value)
    if isinstance(value, collections.abc.Mapping):
        return {str(key): to_json(item, depth + 1) for key, item in value.items()}
    return str(value)


def public_attributes(value: Any) -> dict[str, Any]:
    attributes = {**getattr(value, "__dict__", {}), **(getattr(value, "model_extra", None) or {})}
    return {name: item for name, item in attributes.items() if not name.startswith("_")}


def call(client: Any, name: str, arguments: dict[str, Any]) -> Any:
    method = client
    for part in name.split("."):
        method = getattr(method, part)
    parameters = parameters_of(method)
    built = {key: build(value, parameters[key][0]) for key, value in arguments.items()}
    try:
        result = method(**built)
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
    except Exception as error:  # noqa: BLE001 - Whatever the SDK raises is its answer.
        status = getattr(getattr(error, "response", None), "status_code", None)
        return {"error": {"text": str(error), "response_status": status, **to_json(public_attributes(error))}}
    return {"result": to_json(result)}


def answer(request: dict[str, Any]) -> Any:
    if "client" not in request:
        return {"result": {"signatures": list_clients(), "types": TYPES}}
    client = make_client(request["client"], request["settings"])
    if "method" not in request:
        return {"result": {"signatures": list(methods_of(client, "")), "types": TYPES}}
    return call(client, request["method"], request["arguments"])


if __name__ == "__main__":
    output, sys.stdout = sys.stdout, sys.stderr  # What the SDK prints must not pass for an answer.
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except Exception as error:  # noqa: BLE001 - The SDK's constructors may raise anything.
            reply = {"missing": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply, default=str), file=output, flush=True)
