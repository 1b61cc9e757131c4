"""Find the requests that another rule would take over, and would treat with less care."""

from collections.abc import Iterator
from dataclasses import dataclass

from twincore_routing import _phrases
from twincore_routing._decision import Decay, Tiers, is_listed
from twincore_routing._message import Message, Series
from twincore_routing._phrases import changed
from twincore_routing._reach import Reach
from twincore_routing._rule import OPERATIONS, Outcome, Rule
from twincore_routing._schema import Operation
from twincore_routing._table import Table


@dataclass(frozen=True)
class Handover:
    """Some requests pass from one rule, or from no rule, to another."""

    operation: Operation
    before: Rule | None
    after: Rule
    terms: tuple[str, ...]

    def told(self) -> Message:
        was = self.before.outcome if self.before else Outcome()
        losses = Series(
            "%(loss)s; %(next)s", (changed(t, was, self.after.outcome) for t in self.terms)
        )
        which = _phrases.OPERATIONS[self.operation]
        origin = (
            Message("rule %(id)s took", id=self.before.id)
            if self.before
            else Message("matched no rule")
        )
        return Message(
            "Some %(which)s that %(origin)s now go to rule %(id)s: %(losses)s.",
            which=which,
            origin=origin,
            id=self.after.id,
            losses=losses,
        )


def weaker_terms(old: Outcome, new: Outcome) -> tuple[str, ...]:
    """The fields in which `new` protects less than `old`, or may."""
    if new.core is None:
        return ()
    if old.core is None:
        return ("core", *(t for t in ("keep", "fill_urls", "fill_tools") if getattr(new, t)))
    weaker = {
        "core": old.core not in (new.core, "both"),
        "retention_days": old.retention_days is not None
        and (new.retention_days is None or new.retention_days > old.retention_days),
        "legal_basis": old.legal_basis not in (None, new.legal_basis),
        "readers": bool(old.readers) and not (new.readers and set(new.readers) <= set(old.readers)),
        "join": new.join not in (None, old.join),
        "decay": _forgets_later(old.decay, new.decay),
        "tiers": _stays_warm_longer(old.tiers, new.tiers),
        "skip_chatter": old.skip_chatter and not new.skip_chatter,
        "keep": not set(new.keep) <= set(old.keep),
        "reveal": old.reveal is not None
        and (new.reveal is None or not set(new.reveal) <= set(old.reveal)),
        "fill_urls": not all(url.startswith(old.fill_urls) for url in new.fill_urls),
        "fill_tools": not all(
            is_listed(old.fill_tools, tool, field.split(".")) for tool, field in new.fill_tools
        ),
        "upstream": new.upstream and not old.upstream,
    }
    return tuple(term for term, is_weaker in weaker.items() if is_weaker)


def _forgets_later(old: Decay | None, new: Decay | None) -> bool:
    if old is None or old.forget_below is None:
        return False
    if new is None or new.forget_below is None:
        return True
    return new.half_life_days > old.half_life_days or new.forget_below < old.forget_below


def _stays_warm_longer(old: Tiers, new: Tiers) -> bool:
    importances = (0, new.warm_importance or 0)
    return any(new.days_warm(one) > old.days_warm(one) for one in importances)


def weaker_handovers(old: Table, new: Table) -> Iterator[Handover]:
    """Compares what the tables do, not what they say, so that order and overlap count."""
    reach = Reach([rule.when for rule in old.rules + new.rules])
    offset = len(old.rules)
    for operation in OPERATIONS:
        origins = [
            (m, rule, rule.outcome.on(operation))
            for m, rule in enumerate(old.rules)
            if operation in rule.when.operations
        ]
        for n, after in enumerate(new.rules):
            outcome = after.outcome.on(operation)
            if outcome.core is None or operation not in after.when.operations:
                continue
            ahead = ((1 << n) - 1) << offset
            for m, before, was in origins:
                terms = () if before.id == after.id else weaker_terms(was, outcome)
                if terms and reach.possible([m, offset + n], ahead | (1 << m) - 1, operation):
                    yield Handover(operation, before, after, terms)
            if reach.possible([offset + n], ahead | (1 << offset) - 1, operation):
                yield Handover(operation, None, after, weaker_terms(Outcome(), outcome))
