"""Simplifies JSON Schemas, as far as sample values need it."""

from pawlwork.workflows.sdk.openapi.loader import Json, as_list

Schema = dict[str, Json]

_MAX_DEPTH = 20
_SCALAR_TYPES = ("string", "integer", "number", "boolean")
_OUTLINE_KEYS = ("type", "format", "enum", "default", "required", "nullable", "description", "readOnly", "writeOnly")


def flatten(schema: Json, depth: int = 0) -> Schema:
    """Returns the schema with `allOf` merged in, a single `type`, and `nullable` in place of a null branch.

    If `oneOf` and `anyOf` leave several alternatives, they are listed under `branches`.
    """
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return {}
    alternatives = [*(schema.get("oneOf") or []), *(schema.get("anyOf") or [])]
    all_branches = [branch for branch in alternatives if isinstance(branch, dict)]
    branches = [branch for branch in all_branches if branch.get("type") != "null"]

    parts = [flatten(part, depth + 1) for part in schema.get("allOf") or []]
    if len(branches) == 1:
        parts.append(flatten(branches[0], depth + 1))
    parts.append({key: value for key, value in schema.items() if key not in ("allOf", "oneOf", "anyOf")})
    merged = _merge(parts)

    types = as_list(merged.get("type"))
    merged["type"] = _single_type(types, merged)
    has_null_branch = len(branches) < len(all_branches)
    merged["nullable"] = bool(merged.get("nullable") or "null" in types or has_null_branch)
    if "const" in merged:
        merged["enum"] = [merged["const"]]
    if len(branches) > 1:
        merged["branches"] = branches
    return merged


def _merge(parts: list[Schema]) -> Schema:
    merged: Schema = {}
    for part in parts:
        properties = _merge_properties(merged.get("properties", {}), part.get("properties") or {})
        required = merged.get("required", [])
        if isinstance(part.get("required"), list):
            required = required + part["required"]
        merged |= part
        merged["properties"] = properties
        merged["required"] = required
    return merged


def _merge_properties(earlier: Schema, later: Schema) -> Schema:
    """A scalar field that is declared again, for example with a new description, keeps its type."""
    merged = earlier | later
    for name, field in later.items():
        original = earlier.get(name)
        if isinstance(original, dict) and original.get("type") in _SCALAR_TYPES and isinstance(field, dict):
            merged[name] = original | field
    return merged


def _single_type(declared: list[Json], schema: Schema) -> Json:
    for name in declared:
        if name not in (None, "null"):
            return name
    if schema["properties"] or schema.get("additionalProperties"):
        return "object"
    if "items" in schema:
        return "array"
    return None


def outline(schema: Json, depth: int = 5) -> Schema:
    """Returns a short form of the schema for a prompt. It is cut at `depth`, so it has no cycles."""
    schema = flatten(schema)
    summary: Schema = {}
    for key in _OUTLINE_KEYS:
        if schema.get(key) or (key == "default" and key in schema):
            summary[key] = schema[key]
    if not depth:
        return summary
    if schema.get("properties"):
        summary["properties"] = {name: outline(field, depth - 1) for name, field in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if schema.get(key):
            summary[key] = outline(schema[key], depth - 1)
    if "branches" in schema:
        summary["oneOf"] = [outline(branch, depth - 1) for branch in schema["branches"]]
    return summary
