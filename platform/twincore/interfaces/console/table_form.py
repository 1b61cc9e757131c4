"""The everyday changes to a table as a form's fields, and the edits of its text that they mean."""

import re
import unicodedata
from collections.abc import Mapping
from functools import partial
from itertools import count

from twincore.errors import Invalid
from twincore.schemas.fields import SLUG
from twincore_routing import TYPES, EditError, Message, Table, add_item, allowed_actions, parse, put

_SEPARATOR = re.compile("[\n,;，、；]")
_REFUSAL = ("purpose", "role", "category", "pii", "keywords")
_MOST_DAYS = 36_500
_BAD_DAYS = partial(
    Message, "For rule %(id)s, give a whole number of days from 1 to %(most)s, or leave it empty."
)
_BAD_WORD = partial(
    Message,
    "“%(word)s” cannot be a role or a purpose. Write it as agents’ keys and requests do: one word "
    "in Latin letters, digits, _ . or -.",
)


def fields_of(table: Table) -> dict[str, str]:
    fields = {f"action.{type}": table.guard.action(type) for type in table.guard.types}
    for rule in table.rules:
        if rule.spec.core and "write" in rule.when.operations:
            fields[f"days.{rule.id}"] = str(rule.spec.retention_days or "")
            fields[f"readers.{rule.id}"] = ", ".join(rule.spec.readers)
    return fields | {"allow": "\n".join(table.guard.allow)}


def actions_of(table: Table) -> dict[str, list[str]]:
    """For each type, the actions that lint allows."""
    return {type: allowed_actions(type) for type in table.guard.types}


def apply(text: str, shown: Table, form: Mapping[str, str]) -> str:
    """Make in `text` the changes by which `form` differs from the table that it was filled from.

    Raises `TableError` unless `text` passes lint, and `Invalid` for a field that cannot be used.
    """
    table = parse(text)
    places = {rule.id: number for number, rule in enumerate(table.rules)}
    try:
        for name, was in fields_of(shown).items():
            if (now := form.get(name, "").strip()) != was.strip():
                text = _change(text, places, name, now)
        for number, example in reversed(list(enumerate(table.examples))):
            if f"drop.{example.rule}" in form:
                text = put(text, ("examples", number), None)
        for id in reversed(places):
            if f"drop.{id}" in form:
                text = put(text, ("rules", places[id]), None)
        if refusal := _refusal(form):
            id = next(id for n in count(1) if (id := f"refusal-{n}") not in places)
            text = add_item(text, ("rules",), {"id": id, **refusal}, before=0)
    except EditError:
        raise Invalid("The form cannot change this part of the table. Edit the YAML.") from None
    return text


def _change(text: str, places: Mapping[str, int], name: str, given: str) -> str:
    kind, _, which = name.partition(".")
    if kind == "allow":
        return put(text, ("guard", "allow"), _items(given.splitlines()))
    if kind == "action":
        is_default = given == TYPES.get(which, "token")
        return put(text, ("guard", "actions", which), None if is_default else given)
    if which not in places:  # the same submission removed the rule from the YAML
        return text
    if kind == "readers":
        return put(text, ("rules", places[which], "readers"), _slugs(given) or None)
    digits = unicodedata.normalize("NFKC", given)
    if digits and not (re.fullmatch("[0-9]{1,5}", digits) and 1 <= int(digits) <= _MOST_DAYS):
        raise Invalid(_BAD_DAYS(id=which, most=f"{_MOST_DAYS:,}"))
    return put(text, ("rules", places[which], "retention_days"), int(digits) if digits else None)


def _refusal(form: Mapping[str, str]) -> dict[str, object] | None:
    given = {name: form.get(f"refusal.{name}", "") for name in _REFUSAL}
    lists = {name: _items(_SEPARATOR.split(text)) for name, text in given.items()}
    lists |= {name: _slugs(given[name]) for name in ("purpose", "role")}
    when: dict[str, object] = {name: values for name, values in lists.items() if values}
    reason = " ".join(form.get("refusal.reason", "").split())
    if not (when or reason):
        return None
    if not when:
        raise Invalid("A refusal needs at least one condition, or it would refuse everything.")
    if not reason:
        raise Invalid("A refusal needs the message that the caller is given.")
    if operation := form.get("refusal.operation"):
        when = {"operation": operation, **when}
    return {"when": when, "refuse": reason}


def _items(parts: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def _slugs(given: str) -> list[str]:
    words = _items(_SEPARATOR.split(unicodedata.normalize("NFKC", given).lower()))
    for word in words:
        if not re.fullmatch(SLUG, word):
            raise Invalid(_BAD_WORD(word=word))
    return words
