"""Masks the secrets in an event or a state before it is stored.

Only content is masked. Ids, hashes and other values that give a record its structure stay as they are, even if one
happens to equal a secret.
"""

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

ModelT = TypeVar("ModelT", bound=BaseModel)

# Fields whose strings identify something, and are used to look it up.
_ID_FIELDS = {"id", "run", "parent", "children", "batch", "queue", "eval_report", "call_id", "customer", "index"}
_LOCATION_FIELDS = {"project", "checkout", "submitted_from", "worktree", "branch"}
_HASH_FIELDS = {"base", "base_tree", "tree", "commit", "own_commits", "merged", "pushed", "vouched_for"}
_KIND_FIELDS = {"workflow", "phase", "resume_phase", "signal", "rule", "role", "conversation"}
_IDENTIFYING_FIELDS = _ID_FIELDS | _LOCATION_FIELDS | _HASH_FIELDS | _KIND_FIELDS
# These fields are structure only in the engine's own types. In other types they hold prose.
_ENGINE_FIELDS = {"reason", "source", "target"}
_ENGINE_TYPES = (RunState, Transition, PhaseEntered, RunPaused, RunEnded)


def sealed_copy(model: ModelT, redactor: Redactor) -> ModelT:
    """A copy that is safe to store or show. `Redactor.unseal` turns its JSON back into the original's JSON."""
    if not redactor.secrets:
        return model
    narrowed = redactor.narrowed_to(model.model_dump_json())
    if not narrowed.secrets:
        return model
    return _seal_model(model, narrowed)


def _seal_model(model: ModelT, redactor: Redactor) -> ModelT:
    changes = {}
    for name, value in model:
        if _is_structure(model, name, value):
            continue
        if isinstance(value, str) and name in type(model).model_fields:
            changes[name] = _seal_text_field(type(model), name, value, redactor)
        else:
            changes[name] = _seal_value(value, redactor)
    return model.model_copy(update=changes)


def _is_structure(model: BaseModel, name: str, value: object) -> bool:
    if name in _IDENTIFYING_FIELDS:
        items = value if isinstance(value, list) else [value]
        # A document's id can be a URL with a token in it.
        return all(isinstance(item, str) and "://" not in item for item in items)
    return name in _ENGINE_FIELDS and isinstance(model, _ENGINE_TYPES)


def _seal_text_field(model_type: type[BaseModel], name: str, text: str, redactor: Redactor) -> str:
    """Mask as much as leaves the field valid. Its type may require a fixed word, or a URL with a host."""
    for secret in redactor.secrets:
        if secret not in text:
            continue
        for part in (secret, url_path(secret)):
            if not part:
                continue
            candidate = Redactor([part]).seal(text)
            if _is_valid(model_type, name, candidate):
                text = candidate
                break
    return text


def _is_valid(model_type: type[BaseModel], name: str, text: str) -> bool:
    """A length limit does not count, because the text is unsealed before it is validated again."""
    try:
        _field_adapter(model_type, name).validate_python(text)
    except ValidationError as error:
        return any(problem["type"] in ("string_too_long", "too_long") for problem in error.errors())
    return True


@cache
def _field_adapter(model_type: type[BaseModel], name: str) -> TypeAdapter[Any]:
    field = model_type.model_fields[name]
    annotation: Any = field.annotation
    if field.metadata:
        annotation = Annotated[(field.annotation, *field.metadata)]
    return TypeAdapter(annotation)


def _seal_value(value: Any, redactor: Redactor) -> Any:
    match value:
        case None | int() | float() | date() | Enum():
            return value
        case str():
            return redactor.seal(value)
        case BaseModel():
            return _seal_model(value, redactor)
        case dict():
            return {_seal_value(key, redactor): _seal_value(item, redactor) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(_seal_value(item, redactor) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        changes = {}
        for field in dataclasses.fields(value):
            if field.init:
                changes[field.name] = _seal_value(getattr(value, field.name), redactor)
        return dataclasses.replace(value, **changes)
    # Any other type is replaced by its JSON form, but only if that contains a secret.
    as_json = to_jsonable_python(value)
    masked = _seal_value(as_json, redactor)
    return value if masked == as_json else masked
