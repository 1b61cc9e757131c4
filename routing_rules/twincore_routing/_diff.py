"""What a new table changes, in plain words, and which changes weaken privacy."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from twincore_routing import _workflow_diff
from twincore_routing._handovers import Handover, weaker_handovers, weaker_terms
from twincore_routing._message import Message, Term, sentences
from twincore_routing._phrases import TERMS, changed, counted, requests, treatment
from twincore_routing._policy import holds_card
from twincore_routing._rule import Rule
from twincore_routing._schema import ExampleSpec
from twincore_routing._table import Table

_ACTIONS = {  # weakest first
    "keep": Message("kept in clear"),
    "partial": Message("masked but for its last four characters"),
    "token": Message("replaced by a token that can be revealed"),
    "redact": Message("redacted for good"),
    "refuse": Message("a reason to refuse the request"),
}
_HANDOVERS_SHOWN = 3


@dataclass(frozen=True)
class Change:
    text: Message
    weakens: bool


def diff(old: Table, new: Table) -> list[Change]:
    """Every difference between two tables. Where it may weaken privacy, it is flagged."""
    changes = [*_approvers(old, new), *_guard(old, new), *_rules(old, new), *_examples(old, new)]
    changes += (Change(*one) for one in _workflow_diff.changes(old.workflows, new.workflows))
    if not changes and old.digest != new.digest:
        return [Change(Message("Only comments, layout or spelling change."), weakens=False)]
    return changes


def _approvers(old: Table, new: Table) -> Iterator[Change]:
    if old.approvers != new.approvers:
        text = Message(
            "Later tables need %(count)s instead of %(approvers)s.",
            count=counted(new.approvers, "approver"),
            approvers=old.approvers,
        )
        yield Change(text, weakens=new.approvers < old.approvers)


def _guard(old: Table, new: Table) -> Iterator[Change]:
    before, after = old.guard, new.guard
    by_content = any(rule.when.keywords or rule.when.pii for rule in new.rules)

    def masks_more(text: Message) -> Change:
        """Masking more can hide a keyword or a type from a rule that refuses it."""
        if by_content:
            text = sentences(
                text, Message("This can change what the rules on `keywords` and `pii` see.")
            )
        return Change(text, weakens=by_content)

    strength = list(_ACTIONS).index
    for type in after.types:
        was, now = before.action(type), after.action(type)
        if was != now:
            text = Message(
                "%(type)s is now %(now)s; it was %(was)s.",
                type=Term(type, "pii"),
                now=_ACTIONS[now],
                was=_ACTIONS[was],
            )
            if was == "keep" and now != "refuse":
                yield masks_more(text)
            else:
                # A token stores the whole value, which a partial mask did not.
                stores_more = (was, now) == ("partial", "token")
                yield Change(text, weakens=stores_more or strength(now) < strength(was))
    for value in after.allow:
        if value not in before.allow:
            if holds_card(value):
                text = Message(
                    '"%(value)s" joins the allow list, but a card number is always masked.',
                    value=value,
                )
            else:
                text = Message(
                    '"%(value)s" joins the allow list, and is no longer masked.', value=value
                )
            yield Change(text, weakens=True)
    for value in before.allow:
        if value not in after.allow:
            yield masks_more(Message('"%(value)s" leaves the allow list.', value=value))
    for type, pattern in before.patterns:
        if (type, pattern) not in after.patterns:
            yield Change(
                Message(
                    "The guard no longer looks for %(type)s as `%(pattern)s`.",
                    type=type,
                    pattern=pattern,
                ),
                weakens=True,
            )
    for type, pattern in after.patterns:
        if (type, pattern) not in before.patterns:
            yield masks_more(
                Message(
                    "The guard now also looks for %(type)s as `%(pattern)s`.",
                    type=type,
                    pattern=pattern,
                )
            )
    for name in before.recognizers:
        if name not in after.recognizers:
            yield Change(
                Message("The recognizer for %(name)s is turned off.", name=name), weakens=True
            )
    for name in after.recognizers:
        if name not in before.recognizers:
            yield masks_more(Message("The recognizer for %(name)s is turned on.", name=name))
    shared = set(before.patterns) & set(after.patterns)
    if [p for p in before.patterns if p in shared] != [p for p in after.patterns if p in shared]:
        yield masks_more(Message("The guard's patterns are in a new order."))


def _rules(old: Table, new: Table) -> Iterator[Change]:
    before = {rule.id: rule for rule in old.rules}
    after = {rule.id: rule for rule in new.rules}
    moved = moved_ids([id for id in before if id in after], [id for id in after if id in before])

    blame: dict[tuple[str, str], list[Handover]] = {}
    for handover in weaker_handovers(old, new):
        for cause in _causes(handover, before, after, moved):
            blame.setdefault(cause, []).append(handover)

    def change(what: str, id: str, text: Message) -> Change:
        handovers = blame.get((what, id), [])
        told = [text, *(one.told() for one in handovers[:_HANDOVERS_SHOWN])]
        if len(handovers) > _HANDOVERS_SHOWN:
            told.append(
                Message(
                    "There are %(value)s more such cases.", value=len(handovers) - _HANDOVERS_SHOWN
                )
            )
        return Change(sentences(*told), weakens=bool(handovers))

    for id, rule in before.items():
        if id not in after:
            yield change(
                "exists",
                id,
                Message(
                    "Rule %(id)s is removed. It said: %(summary)s", id=id, summary=_summary(rule)
                ),
            )
            if rule.outcome.tiers.cold_after_days:
                text = Message(
                    "What rule %(id)s stored will no longer go cold, since no rule has its id.",
                    id=id,
                )
                yield Change(text, weakens=True)
    for n, rule in enumerate(new.rules):
        id = rule.id
        place = (
            Message("before %(id)s", id=new.rules[n + 1].id)
            if n + 1 < len(new.rules)
            else Message("at the end")
        )
        if id not in before:
            yield change(
                "exists",
                id,
                Message(
                    "Rule %(id)s is added %(place)s: %(summary)s",
                    id=id,
                    place=place,
                    summary=_summary(rule),
                ),
            )
            continue
        if id in moved:
            yield change(
                "place", id, Message("Rule %(id)s moves, and is now %(place)s.", id=id, place=place)
            )
        if rule.when != before[id].when:
            now, was = requests(rule.spec.when), requests(before[id].spec.when)
            yield change(
                "when",
                id,
                Message(
                    "Rule %(id)s now matches %(now)s. It matched %(was)s.", id=id, now=now, was=was
                ),
            )
        yield from _terms(before[id], rule)


def _causes(
    handover: Handover, before: dict[str, Rule], after: dict[str, Rule], moved: set[str]
) -> Iterator[tuple[str, str]]:
    """A request changes hands only because one of its two rules came, went, changed or moved."""
    ids = [rule.id for rule in (handover.before, handover.after) if rule]
    kept = [id for id in ids if id in before and id in after]
    yield from (("exists", id) for id in ids if id not in kept)
    yield from (("when", id) for id in kept if before[id].when != after[id].when)
    if sorted(kept, key=list(before).index) != sorted(kept, key=list(after).index):
        yield from (("place", id) for id in kept if id in moved)


def moved_ids(before: list[str], after: list[str]) -> set[str]:
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return set(before) - {id for start, _, size in blocks for id in before[start : start + size]}


def _summary(rule: Rule) -> Message:
    text = Message(
        "%(requests)s are %(treated)s", requests=requests(rule.spec.when), treated=treatment(rule)
    )
    return (
        Message('%(text)s ("%(reason)s").', text=text, reason=_line(rule.spec.refuse))
        if rule.spec.refuse
        else Message("%(text)s.", text=text)
    )


def _line(prose: str | None) -> str:
    return " ".join((prose or "").split())


def _terms(old: Rule, new: Rule) -> Iterator[Change]:
    weaker = weaker_terms(old.outcome, new.outcome)
    if (old.outcome.core is None) != (new.outcome.core is None):
        text = Message(
            "Rule %(id)s: requests are now %(treated)s; they were %(other_treated)s.",
            id=new.id,
            treated=treatment(new),
            other_treated=treatment(old),
        )
        yield Change(text, weakens=bool(weaker))
    else:
        for term in TERMS:
            if getattr(old.outcome, term) != getattr(new.outcome, term):
                text = Message(
                    "Rule %(id)s: %(changed)s.",
                    id=new.id,
                    changed=changed(term, old.outcome, new.outcome),
                )
                yield Change(text, weakens=term in weaker)
    if new.spec.refuse and _line(old.spec.refuse) != _line(new.spec.refuse):
        yield Change(
            Message(
                'Rule %(id)s gives the reason "%(reason)s".',
                id=new.id,
                reason=_line(new.spec.refuse),
            ),
            weakens=False,
        )
    if _line(old.spec.description) != _line(new.spec.description):
        yield Change(Message("Rule %(id)s has a different description.", id=new.id), weakens=False)


def _examples(old: Table, new: Table) -> Iterator[Change]:
    def keyed(table: Table) -> dict[str, tuple[int, ExampleSpec]]:
        return {
            example.model_dump_json(exclude={"name"}): (n, example)
            for n, example in enumerate(table.examples, 1)
        }

    before, after = keyed(old), keyed(new)
    refusals = {None, *(rule.id for rule in old.rules if rule.outcome.core is None)}
    for key, (n, example) in before.items():
        if key not in after:
            guarded, rule = example.rule in refusals, example.rule or Message("no rule")
            text = Message("Old example %(n)s, for %(rule)s, is removed.", n=n, rule=rule)
            yield Change(
                sentences(text, Message("It checked a refusal.") if guarded else ""),
                weakens=guarded,
            )
    for key, (n, example) in after.items():
        if key not in before:
            rule = example.rule or Message("no rule")
            yield Change(
                Message("Example %(n)s, for %(rule)s, is added.", n=n, rule=rule), weakens=False
            )
