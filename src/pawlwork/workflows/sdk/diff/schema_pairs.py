"""Compares one pair of schemas, one level deep: their own changes, and the pairs inside them that remain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import ApiChange, Direction, Effect, diff_presence
from pawlwork.workflows.sdk.diff.contract import Contract
from pawlwork.workflows.sdk.diff.forms import ANY, NULL, AllOf, Form, is_marked
from pawlwork.workflows.sdk.diff.keywords import diff_keywords
from pawlwork.workflows.sdk.diff.matching import admits_type, find_partners, may_overlap

# Keywords that hold a schema which any value fits if it is left out, each with its step in a path.
_INNER_SCHEMAS = {
    "items": "[]",
    "additionalProperties": ".*",
    "unevaluatedItems": "[]",
    "unevaluatedProperties": ".*",
    "propertyNames": "(names)",
    "contentSchema": "(content)",
}
_OTHER_FIELDS = ("additionalProperties", "unevaluatedProperties")
# Keywords whose mere presence narrows a schema.
_CONDITIONS = ("contains", "not", "if", "then", "else")
_NAMED_CONDITIONS = ("patternProperties", "dependentSchemas")
_STRUCTURE = {
    *_INNER_SCHEMAS,
    *_CONDITIONS,
    *_NAMED_CONDITIONS,
    "properties",
    "required",
    "prefixItems",
    "discriminator",
}


class SchemaPair(NamedTuple):
    old: AllOf
    new: AllOf
    direction: Direction
    is_text: bool = False  # The value travels in a URL, a header or a form.

    @property
    def key(self) -> tuple[object, ...]:
        return tuple(map(id, self.old)), tuple(map(id, self.new)), self.direction, self.is_text


@dataclass
class Comparison:
    """Each entry starts with a step in a path, such as `.name` or `[]`, which is empty for the value itself."""

    name: str = ""  # Of the new schema, if a `$ref` leads to it.
    changes: list[tuple[str, ApiChange]] = field(default_factory=list)
    inner: list[tuple[str, SchemaPair]] = field(default_factory=list)


def compare_pair(pair: SchemaPair, old: Contract, new: Contract) -> Comparison:
    return _PairComparer(pair, old, new).compare()


class _PairComparer:
    def __init__(self, pair: SchemaPair, old: Contract, new: Contract) -> None:
        self._pair = pair
        self._direction = pair.direction
        self._old_contract = old
        self._new_contract = new
        self._result = Comparison()

    def compare(self) -> Comparison:
        pair = self._pair
        old_forms = self._old_contract.reader.forms(pair.old)
        new_forms = self._new_contract.reader.forms(pair.new)
        self._note("", *self._diff_types(old_forms, new_forms))

        partners = self._find_partners(old_forms, new_forms)
        has_several = max(sum(form.type != NULL for form in forms) for forms in (old_forms, new_forms)) > 1
        if len(pair.new) == 1 and not has_several:
            branch_names = (form.name for form in new_forms if form.type != NULL)
            self._result.name = self._new_contract.reader.names.get(id(pair.new[0])) or next(branch_names, "")
        for old, new in partners:
            name = new.name or old.name
            if has_several and old.name and old.name != name:
                self._note("", ApiChange(one_line(f"has the branch {name} in place of {old.name}", 200), Effect.RENAME))
            self._compare_forms(old, new, f"<{one_line(name, 80)}>" if name and has_several else "")
        self._note("", *self._diff_branches(old_forms, new_forms, partners))
        return self._result

    def _note(self, step: str, *changes: ApiChange) -> None:
        self._result.changes += [(step, change) for change in changes]

    def _descend(self, step: str, old: AllOf, new: AllOf, direction: Direction | None = None) -> None:
        self._result.inner.append((step, SchemaPair(old, new, direction or self._direction, self._pair.is_text)))

    # The alternatives.

    def _find_partners(self, old_forms: Sequence[Form], new_forms: Sequence[Form]) -> list[tuple[Form, Form]]:
        is_text = self._pair.is_text
        if len(old_forms) == len(new_forms) == 1 and old_forms[0].type == new_forms[0].type:
            return [(old_forms[0], new_forms[0])]
        if self._direction is Direction.REPLY:
            partners = find_partners(new_forms, old_forms, is_text, _fits)
            return [(old, new) for new, old in partners.items()]
        return list(find_partners(old_forms, new_forms, is_text, _fits).items())

    def _diff_types(self, old_forms: Sequence[Form], new_forms: Sequence[Form]) -> Iterator[ApiChange]:
        before = {form.type for form in old_forms}
        after = {form.type for form in new_forms}
        if before == after:
            return
        if before ^ after == {NULL} and ANY not in before:
            if NULL in after:
                yield self._direction.widened("can now be null")
            else:
                yield self._direction.narrowed("can no longer be null")
            return
        text = f"is {_describe_types(after)}, and was {_describe_types(before)}"
        is_narrower = not all(self._admits(after, name) for name in before)
        is_wider = not all(self._admits(before, name) for name in after)
        if is_narrower and is_wider:
            yield self._direction.replaced(text)
        elif is_narrower or is_wider:
            yield self._direction.narrowed(text) if is_narrower else self._direction.widened(text)
        else:
            yield ApiChange(text)

    def _admits(self, types: set[str], name: str) -> bool:
        return any(admits_type(wider, name, self._pair.is_text) for wider in types)

    def _diff_branches(
        self, old_forms: Sequence[Form], new_forms: Sequence[Form], partners: Sequence[tuple[Form, Form]]
    ) -> Iterator[ApiChange]:
        """Reports the forms without a partner, unless the change of types already stands for them."""
        paired = {form for pair in partners for form in pair}
        old_types = {form.type for form in old_forms}
        new_types = {form.type for form in new_forms}
        is_reply = self._direction is Direction.REPLY
        for form in old_forms:
            is_type_kept = form.type in new_types if is_reply else self._admits(new_types, form.type)
            if form not in paired and is_type_kept:
                yield self._direction.narrowed(f"can no longer be {_describe_form(form)}")
        kept = [new for _, new in partners]
        for form in new_forms:
            if form in paired:
                continue
            text = f"can now also be {_describe_form(form)}"
            if self._direction is Direction.REQUEST and may_overlap(form, kept):
                yield ApiChange(f"{text}, and oneOf refuses a value that fits two branches", Effect.UNCLASSIFIED)
            elif form.type in old_types or (is_reply and self._admits(old_types, form.type)):
                yield self._direction.widened(text)
        for old, new in partners:
            if old.is_exclusive == new.is_exclusive or len(old_forms) == 1 or len(new_forms) == 1:
                continue
            exclusive, forms = (new, new_forms) if new.is_exclusive else (old, old_forms)
            if may_overlap(exclusive, [form for form in forms[:50] if form is not exclusive]):
                if new.is_exclusive:
                    yield self._direction.narrowed("must now fit exactly one of its branches")
                else:
                    yield self._direction.widened("may now fit several of its branches")

    # One pair of forms.

    def _compare_forms(self, old: Form, new: Form, step: str) -> None:
        if old.type != new.type and ANY in (old.type, new.type):
            untyped = old if old.type == ANY else new
            if not untyped.keywords:
                return  # The change of type says it all.
        if old.type == new.type and old.is_type_implied != new.is_type_implied and not old.values:
            self._note(step, ApiChange(f"{'no longer' if new.is_type_implied else 'now'} states its type, {new.type}"))
        self._note(step, *diff_keywords(old, new, self._direction, _STRUCTURE))
        self._compare_fields(old, new, step)
        self._compare_inner_schemas(old, new, step)
        self._compare_positions(old, new, step)
        for keyword in _CONDITIONS:
            direction = Direction.UNKNOWN if keyword in ("not", "if") else self._direction
            self._compare_condition(step, keyword, old.all(keyword), new.all(keyword), direction)
        for keyword in _NAMED_CONDITIONS:
            before = old.by_name(keyword)
            after = new.by_name(keyword)
            for name in before | after:
                label = f"{keyword} {one_line(name, 40)}"
                self._compare_condition(step, label, before.get(name, ()), after.get(name, ()), self._direction)
        self._compare_discriminators(old, new, step)

    def _compare_fields(self, old: Form, new: Form, step: str) -> None:
        excluded = "writeOnly" if self._direction is Direction.REPLY else "readOnly"
        for name in old.fields | new.fields:
            field_step = f"{step}.{one_line(name, 60)}"
            was_required = _is_required(old, name, excluded)
            is_required = _is_required(new, name, excluded)
            is_undeclared = not old.fields.get(name) and not new.fields.get(name)
            changes = list(diff_presence(was_required, is_required, self._direction))
            if changes and is_required is None and name in new.fields:
                changes = [changes[0]._replace(text=f"is now {excluded}")]
            elif is_required and not was_required and is_undeclared and self._direction is Direction.REQUEST:
                # As often a slip, or a leftover, as it is a new demand.
                changes = [ApiChange("is now listed as required, but is not declared", Effect.UNCLASSIFIED)]
            self._note(field_step, *changes)
            if was_required is not None and is_required is not None:
                self._descend(field_step, old.fields[name], new.fields[name])

    def _compare_inner_schemas(self, old: Form, new: Form, step: str) -> None:
        for keyword, inner_step in _INNER_SCHEMAS.items():
            before = old.all(keyword)
            after = new.all(keyword)
            if any(isinstance(schema, list) for schema in before + after):
                continue  # A list of `items` is an older spelling of `prefixItems`.
            was_closed, is_closed = (any(schema is False for schema in side) for side in (before, after))
            if keyword in _OTHER_FIELDS and is_closed and not was_closed:
                # A reply that was a map has lost its entries, and callers who read them get nothing.
                was_map = any(isinstance(schema, dict) and schema for schema in before)
                change = self._direction.replaced if was_map else self._direction.narrowed
                self._note(step, change("no longer admits other fields"))
            elif keyword in _OTHER_FIELDS and was_closed and not is_closed:
                self._note(step, ApiChange("now admits other fields"))  # As harmless as a new optional field.
            elif before or after:
                self._descend(step + inner_step, before, after)

    def _compare_positions(self, old: Form, new: Form, step: str) -> None:
        before = _positions(old)
        after = _positions(new)
        for index in range(max(len(before), len(after))):
            old_item = before[index] if index < len(before) else _other_items(old)
            new_item = after[index] if index < len(after) else _other_items(new)
            self._descend(f"{step}[{index}]", old_item, new_item)

    def _compare_condition(self, step: str, label: str, old: AllOf, new: AllOf, direction: Direction) -> None:
        if old and new and label == "not":  # Two of them do not add up to one.
            for before, after in zip(old, new, strict=False):
                self._descend(f"{step}({label})", (before,), (after,), direction)
            old, new = old[len(new) :], new[len(old) :]
        if old and new:
            self._descend(f"{step}({label})", old, new, direction)
        elif new:
            self._note(step, self._direction.narrowed(f"has a new condition: {label}"))
        elif old:
            self._note(step, self._direction.widened(f"has lost a condition: {label}"))

    def _compare_discriminators(self, old: Form, new: Form, step: str) -> None:
        before = self._old_contract.discriminator_of(old)
        after = self._new_contract.discriminator_of(new)
        if not before or not after:
            # Whether the field was sent all along, with these values, is not in the description.
            if after:
                self._note("", ApiChange(f"is now told apart by {after.field}", Effect.UNCLASSIFIED))
            elif before:
                self._note("", ApiChange(f"is no longer told apart by {before.field}", Effect.UNCLASSIFIED))
            return
        if before.field != after.field:
            self._note("", self._direction.replaced(f"is told apart by {after.field}, and was by {before.field}"))
        for value in before.subtypes | after.subtypes:
            if value not in after.subtypes:
                self._note("", self._direction.narrowed(f'can no longer have {before.field} "{one_line(value)}"'))
            elif value not in before.subtypes:
                self._note("", self._direction.widened(f'can now have {after.field} "{one_line(value)}"'))
            else:
                self._descend(f"<{one_line(value, 40)}>", (before.subtypes[value],), (after.subtypes[value],))


def _fits(sent: Form, admitted: Form) -> bool:
    changes = diff_keywords(sent, admitted, Direction.REQUEST, _STRUCTURE)
    return admitted.required <= sent.required and all(change.effect is Effect.COMPATIBLE for change in changes)


def _is_required(form: Form, name: str, excluded: str) -> bool | None:
    """None if the field does not travel in this direction."""
    if name not in form.fields or is_marked(form.fields[name], excluded):
        return None
    return name in form.required


def _positions(form: Form) -> list[AllOf]:
    lists = [schemas for schemas in form.all("prefixItems") + form.all("items") if isinstance(schemas, list)]
    length = max(map(len, lists), default=0)
    return [tuple(schemas[index] for schemas in lists if index < len(schemas)) for index in range(length)]


def _other_items(form: Form) -> AllOf:
    return tuple(schema for schema in form.all("items") if not isinstance(schema, list))


def _describe_types(types: set[str]) -> str:
    if ANY in types:
        return "of any type"
    return one_line(" or ".join(sorted(types, key=lambda name: (name == NULL, name)))) or "not allowed"


def _describe_form(form: Form) -> str:
    if form.name:
        return one_line(form.name)
    if form.tags:
        return one_line("an object with " + ", ".join(f"{name} {value}" for name, value in form.tags.items()))
    if form.fields:
        return one_line(f"an object with {', '.join(form.fields)}")
    if form.values:
        return one_line(", ".join(sorted(form.values)))
    return one_line(f"{form.type} ({', '.join(form.keywords) or 'without limits'})")
