"""Run past requests' traits through two tables, and count what would go elsewhere."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from twincore_routing._decision import Traits
from twincore_routing._phrases import CORES
from twincore_routing._table import Table


@dataclass(frozen=True)
class Move:
    before: str
    after: str
    count: int


@dataclass(frozen=True)
class Impact:
    """`changed` requests would get another core or rule; for `unknown` ones the text decides."""

    requests: int
    changed: int
    unknown: int
    moves: tuple[Move, ...]
    limits: tuple[str, ...]


def replay(old: Table, new: Table, traits: Iterable[Traits]) -> Impact:
    requests, unknown = Counter(traits), 0
    moves: Counter[tuple[str, str]] = Counter()
    for request, count in requests.items():
        before, after = _paths(old, request), _paths(new, request)
        if before == after:
            continue
        if len(before) == len(after) == 1:
            moves[before[0][1], after[0][1]] += count
        else:
            unknown += count
    return Impact(
        requests=requests.total(),
        changed=moves.total(),
        unknown=unknown,
        moves=tuple(Move(before, after, count) for (before, after), count in moves.most_common()),
        limits=_limits(old, new, unknown),
    )


def _paths(table: Table, traits: Traits) -> list[tuple[frozenset[str], str]]:
    """Where the request may go, in order, each with the keywords that would send it there."""
    anyway: frozenset[str] = frozenset()
    if any(table.guard.action(type) == "refuse" for type in traits.pii):
        return [(anyway, "refused by the guard")]
    if traits.text is not None:
        decision = table.decide(traits)
        return [(anyway, _destination(decision.core, decision.rule))]
    paths = []
    for rule in table.rules:
        if rule.when.hold_but_for_keywords(traits):
            paths.append((rule.when.keywords, _destination(rule.outcome.core, rule.id)))
            if not rule.when.keywords:
                return paths
    return [*paths, (anyway, _destination(None, None))]


def _destination(core: str | None, rule: str | None) -> str:
    place = CORES[core].removeprefix("the ") if core else "refused"
    return f"{place} ({f'rule {rule}' if rule else 'no rule'})"


def _limits(old: Table, new: Table, unknown: int) -> tuple[str, ...]:
    limits = [
        "Only recorded requests are replayed. Callers may send others, and those of erased users "
        "are gone.",
        "A request that keeps its rule and core counts as unchanged, even where the rule's "
        "retention, readers or other terms change: read the diff for those.",
    ]
    if unknown:
        limits.append(
            "Texts are not replayed, so a request counts as unknown where a keyword would decide."
        )
    if old.guard != new.guard:
        limits.append(
            "The guard's policy changes, but the replay uses the types that were found at the "
            "time. It cannot know what the new policy would find or mask."
        )
    return tuple(limits)
