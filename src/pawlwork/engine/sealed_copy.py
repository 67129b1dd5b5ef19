"""Masks the secrets in what is stored. Only content is masked: what gives a record its shape stays as it is."""

import dataclasses
from datetime import date
from enum import Enum
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from pawlwork.engine.events import PhaseEntered, RunEnded, RunPaused
from pawlwork.engine.state import RunState, Transition
from pawlwork.redaction import Redactor, url_path

M = TypeVar("M", bound=BaseModel)

# Plain strings that name something, and by which it is looked up.
_IDS = {"id", "run", "parent", "children", "batch", "queue", "eval_report", "call_id", "customer", "index"}
_PLACES = {"project", "checkout", "submitted_from", "worktree", "branch"}
_HASHES = {"base", "base_tree", "tree", "commit", "own_commits", "merged", "pushed", "vouched_for"}
_KINDS = {"workflow", "phase", "resume_phase", "signal", "rule", "role", "conversation"}
_NAMING_FIELDS = _IDS | _PLACES | _HASHES | _KINDS
# In other types, fields of these names hold prose.
_ENGINE_FIELDS = {"reason", "source", "target"}
_ENGINE_TYPES = (RunState, Transition, PhaseEntered, RunPaused, RunEnded)


def sealed_copy(model: M, redactor: Redactor) -> M:
    """A copy for storing or showing. `Redactor.unseal` on its JSON gives the original's."""
    present = redactor.narrowed_to(model.model_dump_json())
    return _sealed_model(model, present) if present.secrets else model


def _sealed_model(model: M, redactor: Redactor) -> M:
    changes = {}
    for name, value in model:
        if _is_structure(model, name, value):
            continue
        if isinstance(value, str) and name in type(model).model_fields:
            changes[name] = _sealed_field(type(model), name, value, redactor)
        else:
            changes[name] = _sealed_value(value, redactor)
    return model.model_copy(update=changes)


def _is_structure(model: BaseModel, name: str, value: object) -> bool:
    if name in _NAMING_FIELDS:
        words = value if isinstance(value, list) else [value]
        # A document's id may be an address, with a token in it.
        return all(isinstance(word, str) and "://" not in word for word in words)
    return name in _ENGINE_FIELDS and isinstance(model, _ENGINE_TYPES)


def _sealed_field(kind: type[BaseModel], name: str, text: str, redactor: Redactor) -> str:
    """What the field's type prescribes is structure too: a choice among fixed words, or the host in an address."""
    for secret in redactor.secrets:
        if secret not in text:
            continue
        for part in filter(None, (secret, url_path(secret))):
            candidate = Redactor([part]).seal(text)
            if _fits(kind, name, candidate):
                text = candidate
                break
    return text


def _fits(kind: type[BaseModel], name: str, text: str) -> bool:
    try:
        _adapter_for(kind, name).validate_python(text)
    except ValidationError as error:
        return any(problem["type"] in ("string_too_long", "too_long") for problem in error.errors())
    return True


@cache
def _adapter_for(kind: type[BaseModel], name: str) -> TypeAdapter[Any]:
    field = kind.model_fields[name]
    annotation: Any = Annotated[(field.annotation, *field.metadata)] if field.metadata else field.annotation
    return TypeAdapter(annotation)


def _sealed_value(value: Any, redactor: Redactor) -> Any:
    match value:
        case None | int() | float() | date() | Enum():
            return value
        case str():
            return redactor.seal(value)
        case BaseModel():
            return _sealed_model(value, redactor)
        case dict():
            return {_sealed_value(key, redactor): _sealed_value(item, redactor) for key, item in value.items()}
        case _ if type(value) in (list, tuple, set, frozenset):
            return type(value)(_sealed_value(item, redactor) for item in value)
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            return dataclasses.replace(value, **{name: _sealed_value(getattr(value, name), redactor) for name in names})
    plain = to_jsonable_python(value)
    masked = _sealed_value(plain, redactor)
    return value if masked == plain else masked
