"""A parsed table, and the decision that it gives for a request."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from twincore_routing._decision import MADE_BY_TABLE, Decision, Tiers, Traits
from twincore_routing._phrases import CORES
from twincore_routing._rule import OPERATIONS, Rule, breach, exposure
from twincore_routing._schema import Document, Operation
from twincore_routing._vocabulary import TYPES
from twincore_routing._words import Words, is_chatter
from twincore_routing._workflow import Workflow


@dataclass(frozen=True)
class GuardPolicy:
    """The guard's part of the table. `actions` holds only what the table itself says."""

    actions: Mapping[str, str]
    allow: tuple[str, ...]
    patterns: tuple[tuple[str, str], ...]
    recognizers: tuple[str, ...] = ()

    @property
    def types(self) -> tuple[str, ...]:
        """Every type that the guard looks for."""
        added = (*(type for type, _ in self.patterns), *self.recognizers)
        return tuple(dict.fromkeys([*TYPES, *added]))

    def action(self, type: str) -> str:
        return self.actions.get(type) or TYPES.get(type, "token")


class Table:
    """A table that passed lint. Get one from `parse`. It never changes, so threads can share it."""

    def __init__(self, text: str, document: Document) -> None:
        self.text = text
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        self.approvers = document.approvers
        self.guard = GuardPolicy(
            actions=MappingProxyType(dict(document.guard.actions)),
            allow=tuple(document.guard.allow),
            patterns=tuple((pattern.type, pattern.regex) for pattern in document.guard.patterns),
            recognizers=tuple(sorted(set(document.guard.recognizers))),
        )
        self.rules = tuple(map(Rule.of, document.rules))
        # The types that system memory may hold in clear by some rule.
        self.kept = tuple(sorted({type for rule in self.rules for type in rule.outcome.keep}))
        self._tiers = {rule.id: rule.outcome.tiers for rule in self.rules}
        self.workflows = MappingProxyType({w.id: Workflow.of(w) for w in document.workflows})
        self.examples = tuple(document.examples)
        self._types = frozenset(self.guard.types)
        self._unmatched = self._refusal(None, "No rule of the routing table matches this request.")
        # Decisions are immutable, so each is made once, here, and the hot path only picks one.
        self._choices = {
            (operation, has_user): tuple(
                (rule, self._decision(rule, operation, has_user))
                for rule in self.rules
                if operation in rule.when.operations and has_user in rule.when.users
            )
            for operation in OPERATIONS
            for has_user in (True, False)
        }

    def __repr__(self) -> str:
        return f"<Table {self.digest[:12]}>"

    def tiers(self, rule: str | None) -> Tiers:
        """For what that rule stored, under this table or an earlier one."""
        return self._tiers.get(rule or "", Tiers())

    def decide(self, traits: Traits) -> Decision:
        """The first rule that matches decides. With no match, the request is refused."""
        words = None
        for rule, decision in self._choices.get((traits.operation, traits.has_user), ()):
            if not rule.when.hold_but_for_keywords(traits):
                continue
            if rule.when.keywords:
                if traits.text is None:
                    return self._refusal(rule.id, f"Rule {rule.id} needs the request's text.")
                words = words or Words(traits.text, self._types)
                if not any(map(words.has, rule.when.keywords)):
                    continue
            if rule.outcome.skip_chatter and traits.text is not None and is_chatter(traits.text):
                return self._decision(rule, traits.operation, traits.has_user, chatter=True)
            return decision
        return self._unmatched

    def _decision(
        self, rule: Rule, operation: Operation, has_user: bool, *, chatter: bool = False
    ) -> Decision:
        outcome = rule.outcome.on(operation)
        if outcome.core is None:
            return self._refusal(rule.id, " ".join((rule.spec.refuse or "Refused.").split()))
        # Lint rejects such a rule. The wall between the cores does not rest on lint alone.
        if harm := breach(outcome.core, operation, has_user) or exposure(outcome.keep, has_user):
            return self._refusal(rule.id, f"Rule {rule.id} would {harm}, which no table may do.")
        skip = chatter and outcome.skip_chatter
        sends = f"sends this {operation} to {CORES[outcome.core]}"
        if outcome.keep:
            sends += f", and keeps {', '.join(outcome.keep)} in clear"
        verb = "skips this write as empty chatter" if skip else sends
        return Decision(
            MADE_BY_TABLE,
            core=outcome.core,
            rule=rule.id,
            table=self.digest,
            reason=f"Rule {rule.id} {verb}.",
            retention_days=outcome.retention_days,
            legal_basis=outcome.legal_basis,
            readers=outcome.readers,
            join=outcome.join if outcome.core == "both" else None,
            decay=outcome.decay,
            skip=skip,
            keep=outcome.keep,
            reveal=outcome.reveal,
            fill_urls=outcome.fill_urls,
            fill_tools=outcome.fill_tools,
            upstream=outcome.upstream,
        )

    def _refusal(self, rule: str | None, reason: str) -> Decision:
        return Decision(MADE_BY_TABLE, core=None, rule=rule, table=self.digest, reason=reason)
