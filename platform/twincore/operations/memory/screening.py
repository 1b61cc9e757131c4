"""The steps that writes and reads share between the guard and the ledger."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from twincore.engine.rulebook import Rulebook
from twincore.engine.service import Service
from twincore.errors import Conflict, Forbidden, Invalid
from twincore.schemas.kinds import Body
from twincore.schemas.memories import Read
from twincore.storage.caller import Caller, Refusal
from twincore.storage.owner import Owner
from twincore.storage.versions import stored_traits
from twincore_guard import Content, Masked, VaultValue, tokens
from twincore_routing import Decision, Traits

# Longer than a date, and as long as a phone number or an id.
_LONG_NUMBER = re.compile(r"\d{9}")


def check_labels(rules: Rulebook, request: object) -> None:
    """Slugs are stored as they come, so one that holds an identifier is turned away."""
    for field in ("kind", "intent", "purpose", "readers", "editors", "relation", "name", "task"):
        value = getattr(request, field, None) or []
        for label in [value] if isinstance(value, str) else value:
            if _LONG_NUMBER.search(label) or rules.guard.holds_identifier(label):
                raise Invalid(f"{field}: is a label, and must not hold personal data")


def mask_note(service: Service, note: str, owner: Owner | None = None) -> str:
    """Mask a reason or a comment. Nothing of it enters a vault."""
    rules = service.rules
    (scan,) = rules.scan([Content(note)])
    return service.vaults.mask(rules.guard, scan, owner).text


def _traits(caller: Caller, masked: Masked | None, traits: Traits) -> Traits:
    masked = masked or Masked.empty()
    pii = traits.pii.union(finding.type for finding in masked.findings)
    found = frozenset(masked.categories)
    return replace(traits, roles=caller.roles, pii=pii, categories=found, text=masked.text)


def write_traits(caller: Caller, masked: Masked, body: Body, *, user: bool) -> Traits:
    pii = frozenset(found.type for found in body.findings)
    # A token that was bound or kept stands for a value, though the guard did not find it.
    pii |= {tokens.parse(token)[0] for token, _ in masked.held()}
    traits = Traits("write", user, body.routed_kind, body.intent, purpose=body.purpose, pii=pii)
    return _traits(caller, masked, traits)


def read_traits(caller: Caller, masked: Masked | None, request: Read, *, user: bool) -> Traits:
    intent = getattr(request, "intent", None)
    return _traits(caller, masked, Traits("recall", user, intent=intent, purpose=request.purpose))


def refused_types(masked: Masked | None) -> str | None:
    types = sorted({f.type for f in masked.findings if f.action == "refuse"}) if masked else []
    return f"The guard's policy refuses text that holds {', '.join(types)}." if types else None


def require_unrefused(masked: Masked | None, owner: Owner | None) -> None:
    if reason := refused_types(masked):
        raise Refusal(Forbidden(reason, code="pii_refused"), owner)


def decide(rules: Rulebook, traits: Traits, masked: Masked | None, owner: Owner | None) -> Decision:
    """The table's decision, unless it or the guard's policy refuses."""
    require_unrefused(masked, owner)
    decision = rules.table.decide(traits)
    if decision.core is None:
        error = Forbidden(decision.reason, code="rule_refused" if decision.rule else "no_rule")
        raise Refusal(error, owner, rule=decision.rule, facts=stored_traits(traits))
    return decision


def require_still_masked(
    values: Mapping[int, VaultValue], field: str, known: object, now: object
) -> None:
    """An edit masks the stored values again. Under a laxer table, its answer would reveal them.

    `now` is the field as it would be stored, and `known` what the caller has seen or sent of it.
    """
    had, has = (json.dumps(one, ensure_ascii=False) for one in (known, now))
    living = (one for one in values.values() if not one.is_erased)
    hidden = (json.dumps(one.value, ensure_ascii=False)[1:-1] for one in living)
    if any(has.count(value) > had.count(value) for value in hidden):
        raise Conflict(
            f"{field}: holds a value that the table no longer masks. Send a new one in its place.",
            code="would_unmask",
        )
