"""Which tokens stand for something, for one caller: the one test behind `unmask` and `bind_tokens`.

A token is backed by the spelling that this caller last had masked, or else by the fullest spelling
in a memory that it may read. So a guessed token gets no more than a read would.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from twincore.engine.service import Service
from twincore.engine.visibility import Visibility
from twincore.operations.memory import lookup
from twincore.schemas.kinds import Body, MaskingBody
from twincore.storage.caller import Caller
from twincore.storage.database import chunks
from twincore.storage.owner import Owner
from twincore.storage.records import Record, fetch
from twincore.storage.tables import catalogue
from twincore_guard import VaultValue, plain_spelling

_OPENED_AT_ONCE = 16


@dataclass(frozen=True)
class Backed:
    value: VaultValue
    record: Record[Body]  # what entitles the caller to it

    @property
    def spelling(self) -> str:
        return spelling(self.value)


def spelling(value: VaultValue) -> str:
    """As it reads. It was stored as it was found, perhaps with escapes or markup."""
    return plain_spelling(value.type, value.value)


def slot_of(owner: Owner, caller: Caller) -> str:
    """Where the records of one caller's maskings are."""
    return owner.slot(MaskingBody.kind, [caller.actor])


def find(
    service: Service, visibility: Visibility, tokens: Collection[str], *, reads: bool = True
) -> dict[str, Backed]:
    """Those of `tokens` that are backed. Without `reads`, no memory counts."""
    owner = visibility.owner
    if not tokens or visibility.status.frozen:
        return {}
    spellings: dict[str, list[VaultValue]] = {token: [] for token in tokens}
    for value in service.vaults.values(owner).values():
        if not value.is_erased:
            spellings.get(value.token, []).append(value)
    ids = [value.id for values in spellings.values() for value in values]
    users = service.store.ledger.query(catalogue.users_of, owner.id, ids)
    mine, opened = slot_of(owner, visibility.caller), _Opened(service, visibility)

    def candidates(values: list[VaultValue]) -> list[tuple[VaultValue, catalogue.Row]]:
        uses = [(value, row) for value in values for row in users.get(value.id, ())]
        uses.sort(key=lambda use: (-len(use[0].value), -use[1].entry))
        own = [use for use in uses if (use[1].kind, use[1].slot) == (MaskingBody.kind, mine)]
        own.sort(key=lambda use: -use[1].entry)
        return own + [use for use in uses if reads and use[1].kind != MaskingBody.kind]

    first = {token: next(opened.backed(candidates(spellings[token])), None) for token in spellings}
    return {token: backed for token, backed in first.items() if backed}


class _Opened:
    """The records that have been looked at, and the values that each entitles the caller to."""

    def __init__(self, service: Service, visibility: Visibility) -> None:
        self._service, self._visibility = service, visibility
        self._records: dict[str, Record[Body]] = {}
        self._values: dict[str, frozenset[int]] = {}

    def backed(self, uses: list[tuple[VaultValue, catalogue.Row]]) -> Iterator[Backed]:
        # The first is nearly always enough.
        for some in (uses[:1], *chunks(uses[1:], _OPENED_AT_ONCE)):
            if ids := {row.id for _, row in some if row.id not in self._values}:
                found = fetch(self._service.store, ids, [self._visibility.owner])
                self._records |= found
                self._values |= dict.fromkeys(ids, frozenset())
                self._values |= {id: r.masked.value_ids for id, r in found.items() if self._may(r)}
            for value, row in some:
                # The catalogue also lists what only an earlier version used.
                if value.id in self._values[row.id]:
                    yield Backed(value, self._records[row.id])

    def _may(self, record: Record[Body]) -> bool:
        seen = self._visibility
        if not isinstance(record.body, MaskingBody):
            return lookup.is_shown(self._service, seen, record)
        # A rule's readers do not keep from a caller what it sent itself.
        is_withdrawn = seen.status.has_withdrawn(seen.owner, record.body.purpose)
        return not (is_withdrawn or record.row.has_lapsed(seen.now))
