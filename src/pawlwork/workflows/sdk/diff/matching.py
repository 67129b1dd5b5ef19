"""Pairs the forms of two versions of a schema.

Each form that may travel (the old ones of a request, the new ones of a reply) needs one on the other side that admits
it. A poor choice of partner can only raise a false alarm, since the pair is then compared in full.
"""

from collections.abc import Callable, Hashable, Sequence

from pawlwork.workflows.sdk.diff.forms import ANY, NULL, Form

_MAX_CANDIDATES = 50  # For a search by likeness, whose cost is the product of both sides.
_SCALAR_TYPES = ("integer", "number", "boolean")

Fits = Callable[[Form, Form], bool]


def admits_type(wider: str, narrower: str, is_text: bool) -> bool:
    """In a URL, a header or a form, every value is text."""
    if wider in (narrower, ANY) or (wider, narrower) == ("number", "integer"):
        return True
    return is_text and wider == "string" and narrower in _SCALAR_TYPES


def find_partners(sent: Sequence[Form], admitted: Sequence[Form], is_text: bool, fits: Fits) -> dict[Form, Form]:
    """`fits` says whether the second form's own keywords admit the first."""
    partners: dict[Form, Form] = {}
    for identity in (_by_tags, _by_name, _by_content):
        taken = set(partners.values())
        free: dict[Hashable, list[Form]] = {}
        for form in reversed(admitted):
            if form not in taken:
                free.setdefault(identity(form), []).append(form)
        for form in sent:
            key = identity(form)
            if key and form not in partners and free.get(key):
                partners[form] = free[key].pop()

    taken = set(partners.values())
    names = {form.name for form in sent if form.name}
    admitted = [form for form in admitted if form not in taken or form.outer_name not in names]  # It became a branch.
    candidates = sorted(admitted, key=lambda form: form in taken)[:_MAX_CANDIDATES]
    for form in sent:
        if form in partners:
            continue
        possible = [other for other in candidates if admits_type(other.type, form.type, is_text)]
        is_alone = len(sent) == 1 or sum(other.type == form.type for other in sent[:_MAX_CANDIDATES]) == 1
        partner = _most_alike(form, possible, taken, fits, is_alone)
        if partner:
            partners[form] = partner
            taken.add(partner)
    return partners


def _by_tags(form: Form) -> Hashable:
    return (form.name, *sorted(form.tags.items())) if form.tags else None


def _by_name(form: Form) -> Hashable:
    name = form.name or form.outer_name
    return (form.type, name) if name else None


def _by_content(form: Form) -> Hashable:
    scalars = [(key, str(values[0])) for key, values in form.keywords.items() if not isinstance(values[0], dict | list)]
    return form.type, form.values, *map(frozenset, (form.fields, form.required, form.tags.items(), scalars))


def _most_alike(form: Form, candidates: Sequence[Form], taken: set[Form], fits: Fits, is_alone: bool) -> Form | None:
    ranked = []
    for other in candidates:
        shared = len(form.fields.keys() & other.fields.keys())
        covers = fits(form, other) and (other.type == ANY or shared == len(form.fields))
        is_free = other not in taken
        # A named branch is a type that callers use. One that merely looks like it does not stand in for it.
        is_distinct = _have_different_tags(form, other) or bool(form.name and other.name and not is_free)
        is_edited = is_free and (shared or not form.fields)
        is_only_choice = is_alone and len(candidates) == 1
        if is_only_choice or ((covers or is_edited) and not is_distinct):
            ranked.append(((covers, is_free, other.type == form.type, shared), other))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None


def _have_different_tags(one: Form, other: Form) -> bool:
    return any(other.tags.get(name, value) != value for name, value in one.tags.items())


def may_overlap(added: Form, others: Sequence[Form]) -> bool:
    """Whether a value of another branch may fit the added one as well, which a `oneOf` then refuses."""
    if not added.is_exclusive or added.type == NULL or added.all("discriminator"):
        return False
    for other in others[:_MAX_CANDIDATES]:
        shares_type = admits_type(added.type, other.type, False) or admits_type(other.type, added.type, False)
        shares_values = not (added.values and other.values and added.values.isdisjoint(other.values))
        is_closed = any(schema is False for schema in added.all("additionalProperties"))
        shares_fields = added.required <= other.fields.keys() and (
            not is_closed or other.required <= added.fields.keys()
        )
        if shares_type and shares_values and shares_fields and not _have_different_tags(added, other):
            return True
    return False
