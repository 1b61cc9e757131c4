"""Facts that the service draws from a user's messages. They inherit their source's rule."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from twincore.engine import timeline
from twincore.engine.parallel import spread
from twincore.engine.service import Service
from twincore.operations.memory import extractor, relations
from twincore.schemas.actions import Action, Does
from twincore.schemas.kinds import Body, FactBody
from twincore.storage import records
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.tables import catalogue, extractions, holds
from twincore.storage.versions import Placed, Version
from twincore_guard import Content, Masked, is_machine, is_place

USER = "user"
_THE_USER = re.compile(r"user|human|customer|me|用户|客户|顾客|我", re.IGNORECASE)
# Chinese has no spaces, so every two neighbouring characters count as a word.
_PLACE_WORD = re.compile(r"(?=([\u3400-\u9fff]{2}|\b(?!the\b|new\b)[a-zà-ɏ]{3,}|(?<!\d)\d+))")
_NAMED = ("lives_in", "address", "works_at", "has_pet")
_HAS_TOWN = re.compile(r", *\D{3}|\d{4} \w|\d[a-z]{2}$|[市县区]")

_Derivation = Callable[[Commit, Placed[Body]], None]


@dataclass(frozen=True)
class Derived:
    masked: Masked
    relation: str
    sources: Sequence[str]
    confidence: float = extractor.CONFIDENCE
    origin: Literal["stated", "inferred"] = "stated"
    effect: str = "states"
    locality: Sequence[str] = ()

    def version(self, source: Placed[Body]) -> Version[FactBody]:
        """It has no readers or TTL of its own, and is shown only to whoever sees its sources."""
        said = source.record.body
        body = FactBody(
            purpose=said.purpose,
            session=said.session,
            occurred_at=said.occurred_at,
            sources=self.sources,
            extracted=True,
            relation=self.relation,
            single=relations.is_single(self.relation, extracted=True),
            valid_from=said.occurred.timestamp(),
            valid_to=None if self.effect in timeline.AFFIRMING else said.occurred.timestamp(),
            confidence=self.confidence,
            origin=self.origin,
            effect=self.effect,
            locality=self.locality,
        )
        return Version(source, self.masked, body)


def subject_of(masked: Masked) -> str | None:
    """Whom "I" means in this message. What a machine says of itself is no fact."""
    speaker, role = masked.speaker or USER, masked.metadata.get("role")
    if is_machine(speaker) or (isinstance(role, str) and is_machine(role)):
        return None
    return USER if _THE_USER.fullmatch(speaker) else speaker


def _prompt(service: Service, version: Version[Body], follows: Masked | None) -> str:
    """The assistant's turn that a new message follows, in its call or as the last thing stored."""
    if follows:
        return "" if subject_of(follows) else follows.text
    owner = version.owner
    with service.store.ledger.snapshot() as connection:
        before = catalogue.last_entry(connection, owner.id) - 1
        rows = next(catalogue.changed_for_owner(connection, owner.id, before), [])[-1:]
        rows = [row for row in rows if row.is_live and row.kind is None]
        for turn in records.open_rows(service.store, connection, owner, rows, Body):
            if turn.body.session == version.body.session and subject_of(turn.masked) is None:
                return turn.masked.text
    return ""


def locality_of(owner: Owner, relation: str, revealed: Content) -> list[str]:
    """Keyed hashes of a name's words, which match whether or not the guard has masked it."""
    value = timeline.key(timeline.parts(revealed)[1])
    words = _PLACE_WORD.findall(value)
    if relation == "address" and not (_HAS_TOWN.search(value) or is_place(value.split()[-1])):
        return []
    return sorted({owner.hash("locality", word)[:8] for word in words})


def _explicit(
    service: Service, version: Version[Body], stated: Sequence[extractor.Found]
) -> Iterator[Derived]:
    """What a message says outright."""
    masked = version.masked
    for one in stated:
        by_speaker = subject_of(masked) != USER
        said = masked.statement(one.relation, one.start, one.end, by_speaker=by_speaker)
        locality = []
        if one.relation in _NAMED:
            revealed = said.reveal(service.vaults.values_in(version.owner, [said]))
            locality = locality_of(version.owner, one.relation, revealed)
        yield Derived(said, one.relation, [version.id], effect=one.effect, locality=locality)


def prepare(
    service: Service, caller: Caller, versions: Sequence[Version[Body]]
) -> Iterator[_Derivation]:
    """Read each memory's facts now, and give what records them in the memory's own commit."""
    last: dict[tuple[str, str | None], Masked] = {}
    turns: dict[int, tuple[str, str]] = {}  # by position: a person's words, and what they answer
    for position, version in enumerate(versions):
        masked, conversation = version.masked, (version.owner.id, version.body.session)
        if _is_turn(version) and subject_of(masked):
            answers = not version.previous and extractor.may_be_an_answer(masked.text)
            prompt = _prompt(service, version, last.get(conversation)) if answers else ""
            turns[position] = masked.text, prompt
        last[conversation] = masked
    read = spread(_extract, [*turns.values()]) if turns else []
    stated = dict(zip(turns, read, strict=True))
    for position, version in enumerate(versions):
        found = list(_explicit(service, version, stated.get(position, ())))
        yield _derivation(service, caller, version, found)


def _extract(turns: Sequence[tuple[str, str]]) -> list[list[extractor.Found]]:
    return [extractor.extract(text, prompt) for text, prompt in turns]


def _is_reworded(version: Version[Body]) -> bool:
    now, was = version.masked, version.previous and version.previous.masked
    return not was or (now.text, now.speaker) != (was.text, was.speaker)


def _is_new(version: Version[Body]) -> bool:
    before = version.previous
    return bool(version.action.does & Does.EMBEDS) and (
        before is None
        or _is_reworded(version)
        or version.body.occurred_at != before.body.occurred_at
        or subject_of(version.masked) != subject_of(before.masked)
    )


def _is_turn(version: Version[Body]) -> bool:
    return _is_new(version) and version.owner.subject is not None and version.body.kind == "message"


def _derivation(
    service: Service, caller: Caller, version: Version[Body], found: Sequence[Derived]
) -> _Derivation:
    def record(commit: Commit, placed: Placed[Body]) -> None:
        if version.previous and _is_new(version):
            _retract(commit, caller, placed, extracted_only=not _is_reworded(version))
        for derived in found:
            commit.put(caller, derived.version(placed))
        if service.settings.llm_url and _is_turn(version):
            now = commit.now.timestamp()
            commit.add(extractions.owed(version.owner, version.id, version.body.session, now))

    return record


def _retract(commit: Commit, caller: Caller, source: Placed[Body], *, extracted_only: bool) -> None:
    """Take away the facts that rest on what a correction has replaced."""
    connection, owner, ids = commit.connection, source.owner, [source.record.id]
    extractions.drop(connection, ids)
    commit.flush()
    citing = catalogue.made_from(connection, owner.id, ids)
    facts = records.open_rows(commit.store, connection, owner, citing, FactBody)
    facts = [fact for fact in facts if fact.body.extracted or not extracted_only]
    if not holds.of_subject(connection, owner.subject):
        commit.destroy(caller, owner, [fact.row for fact in facts], Action.DELETE)
        return
    # A hold forbids destroying them. They expire now, and go once it is released.
    for fact in facts:
        commit.put(
            caller, Version(commit.placed(fact), fact.masked, fact.body, fact, ttl_seconds=0)
        )
