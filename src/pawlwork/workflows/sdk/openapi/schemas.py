"""JSON Schemas, as far as examples and differences need them."""

from pawlwork.workflows.sdk.openapi.loader import Json

Schema = dict[str, Json]
_DEEPEST = 20
_PLAIN = ("string", "integer", "number", "boolean")
_TELLING = ("type", "format", "enum", "default", "required", "nullable", "description", "readOnly", "writeOnly")


def flatten(schema: Json, depth: int = 0) -> Schema:
    """With `allOf` merged in, one `type`, and `nullable` in place of a null branch."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return {}
    merged: Schema = {}
    parts = [flatten(each, depth + 1) for each in schema.get("allOf") or []]
    branches = [each for each in (*(schema.get("oneOf") or []), *(schema.get("anyOf") or [])) if isinstance(each, dict)]
    if len(real := [each for each in branches if each.get("type") != "null"]) == 1:
        parts.append(flatten(real[0], depth + 1))
    for part in (*parts, {key: value for key, value in schema.items() if key not in ("allOf", "oneOf", "anyOf")}):
        together = {"properties": _refined(merged.get("properties", {}), part.get("properties") or {})}
        required = part.get("required") if isinstance(part.get("required"), list) else []
        merged |= part | together | {"required": [*merged.get("required", []), *(required or [])]}
    kinds = merged.get("type") if isinstance(merged.get("type"), list) else [merged.get("type")]
    implied = "object" if merged["properties"] or merged.get("additionalProperties") else "items" in merged and "array"
    merged["type"] = next((each for each in kinds or [] if each not in (None, "null")), implied or None)
    merged["nullable"] = bool(merged.get("nullable") or "null" in (kinds or []) or len(real) < len(branches))
    merged |= {"enum": [merged["const"]]} if "const" in merged else {}
    return merged | ({"branches": real} if len(real) > 1 else {})


def _refined(fields: Schema, more: Schema) -> Schema:
    """A plain field that is named again, say for a new description, keeps its type."""
    again = [name for name in more if isinstance(fields.get(name), dict) and fields[name].get("type") in _PLAIN]
    return fields | more | {name: fields[name] | more[name] for name in again if isinstance(more[name], dict)}


def outline(schema: Json, depth: int = 5) -> Schema:
    """Without cycles, for a reader."""
    schema = flatten(schema)
    shown = {key: schema[key] for key in _TELLING if schema.get(key) or (key == "default" and key in schema)}
    if depth:
        inner = {name: outline(each, depth - 1) for name, each in schema.get("properties", {}).items()}
        shown |= {"properties": inner} if inner else {}
        shown |= {key: outline(schema[key], depth - 1) for key in ("items", "additionalProperties") if schema.get(key)}
        shown |= {"oneOf": [outline(each, depth - 1) for each in schema["branches"]]} if "branches" in schema else {}
    return shown
