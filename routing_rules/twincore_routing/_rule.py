"""A rule in the form that is matched against requests."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from twincore_routing._decision import Decay, Join, Tiers, Traits
from twincore_routing._message import Message, Series
from twincore_routing._schema import Core, Operation, RuleSpec
from twincore_routing._vocabulary import ANY, NEVER_STORED
from twincore_routing._words import spaced

OPERATIONS: tuple[Operation, ...] = ("write", "recall")
FOR_WRITES = ("retention_days", "readers", "decay", "tiers", "skip_chatter", "keep")
FOR_RECALLS = ("reveal", "fill_urls", "fill_tools", "upstream")
_NO_TIERS = Tiers()


@dataclass(frozen=True)
class Conditions:
    """An empty set puts no condition on its fact."""

    operations: frozenset[Operation]
    users: frozenset[bool]
    kinds: frozenset[str]
    intents: frozenset[str]
    purposes: frozenset[str]
    roles: frozenset[str]
    pii: frozenset[str]
    categories: frozenset[str]
    keywords: frozenset[str]

    def hold_but_for_keywords(self, traits: Traits) -> bool:
        return (
            traits.operation in self.operations
            and traits.has_user in self.users
            and (not self.kinds or traits.kind in self.kinds)
            and (not self.intents or traits.intent in self.intents)
            and (not self.purposes or traits.purpose in self.purposes)
            and (not self.roles or not self.roles.isdisjoint(traits.roles))
            and (not self.pii or _found(self.pii, traits.pii))
            and (not self.categories or _found(self.categories, traits.categories))
        )


def _found(wanted: frozenset[str], found: frozenset[str]) -> bool:
    return bool(found) if ANY in wanted else not wanted.isdisjoint(found)


@dataclass(frozen=True)
class Outcome:
    """What a rule does to a request. The default is a refusal."""

    core: Core | None = None
    retention_days: int | None = None
    legal_basis: str | None = None
    readers: tuple[str, ...] = ()
    join: Join | None = None
    decay: Decay | None = None
    tiers: Tiers = _NO_TIERS
    skip_chatter: bool = False
    keep: tuple[str, ...] = ()
    reveal: tuple[str, ...] | None = None  # None puts no limit on the types
    fill_urls: tuple[str, ...] = ()
    fill_tools: tuple[tuple[str, str], ...] = ()  # each a tool and a field
    upstream: bool = True

    def on(self, operation: Operation) -> "Outcome":
        """The part that bears on one operation."""
        others = FOR_RECALLS if operation == "write" else FOR_WRITES
        return replace(self, **{term: getattr(Outcome, term) for term in others})


@dataclass(frozen=True)
class Rule:
    id: str
    when: Conditions
    outcome: Outcome
    spec: RuleSpec

    @classmethod
    def of(cls, spec: RuleSpec) -> "Rule":
        when = spec.when
        conditions = Conditions(
            operations=frozenset([when.operation] if when.operation else OPERATIONS),
            users=frozenset([True, False] if when.user is None else [when.user]),
            kinds=frozenset(when.kind),
            intents=frozenset(when.intent),
            purposes=frozenset(when.purpose),
            roles=frozenset(when.role),
            pii=frozenset(when.pii),
            categories=frozenset(when.category),
            keywords=frozenset(map(spaced, when.keywords)),
        )
        outcome = Outcome(
            core=spec.core,
            retention_days=spec.retention_days,
            legal_basis=spec.legal_basis,
            readers=tuple(sorted(set(spec.readers))),
            join=Join(spec.join.field, spec.join.kind) if spec.join else None,
            decay=Decay(spec.decay.half_life_days, spec.decay.forget_below) if spec.decay else None,
            tiers=Tiers(**vars(spec.tiers)) if spec.tiers else _NO_TIERS,
            skip_chatter=spec.skip_chatter,
            keep=tuple(sorted(set(spec.keep))),
            reveal=None if spec.reveal is None else tuple(sorted(set(spec.reveal))),
            fill_urls=tuple(sorted(set(spec.fill_urls))),
            fill_tools=tuple(sorted({(t, f) for t in spec.fill_tools for f in spec.fill_tools[t]})),
            upstream=spec.upstream,
        )
        return cls(spec.id, conditions, outcome if spec.refuse is None else Outcome(), spec)


def breach(core: Core | None, operation: Operation, has_user: bool) -> Message | None:
    """How sending such a request to `core` would break the wall between the cores, if it would."""
    if core in ("system", "both") and operation == "write" and has_user:
        return Message("write a user's data to the system core")
    if core in ("user", "both") and not has_user:
        return Message("reach the user core with no user")
    return None


def exposure(keep: Collection[str], has_user: bool) -> Message | None:
    """How keeping these types in a write would put in clear what never may be, if it would."""
    if keep and has_user:
        return Message("keep a user's data in clear")
    if never := sorted(NEVER_STORED.intersection(keep)):
        return Message("keep %(types)s in clear", types=Series("%(type)s and %(next)s", never))
    return None
