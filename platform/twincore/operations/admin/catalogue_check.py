"""Work out the catalogue from the ledger, and compare it and the vault with that."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from twincore.engine.service import Service
from twincore.schemas.actions import Action, Does
from twincore.schemas.admin import Fault
from twincore.schemas.kinds import RecordBody
from twincore.storage import shortenings
from twincore.storage.database import Connection
from twincore.storage.records import Entries, open_version
from twincore.storage.shortenings import Shortenings
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, vault
from twincore_audit import Entry, SealKey, insert


@dataclass(slots=True)
class _Expected:
    row: catalogue.Row
    values: set[int] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)
    # Reads put off its end, and the ledger does not say by how much.
    lasts_by_use: bool = False
    limit: float | None = None  # which no read puts off
    is_shortened: bool = False

    def apply(self, entry: Entry, key: SealKey | None, shortened: Shortenings) -> None:
        header = entry.header
        if state := catalogue.STATE_AFTER.get(header.action):
            self.row = self.row.removed(state, header.index)
            self.values, self.sources, self.lasts_by_use = set(), set(), False
            self.limit, self.is_shortened = None, False
        elif entry.sealed and key:
            written, masked = open_version(entry, key)
            body = shortenings.applied(shortened, header, written)
            self.limit, self.is_shortened = body.expiry, body.expiry != written.expiry
            self.row = self.row.stored(body, header.index, header.time.timestamp())
            self.values |= masked.value_ids
            self.sources.update(body.sources if isinstance(body, RecordBody) else ())
            self.lasts_by_use = body.lasts_by_use
        else:  # a later removal has destroyed the body
            self.row = self.row._replace(version=self.row.version + 1, entry=header.index)

    def ends_as(self, row: catalogue.Row) -> bool:
        if self.lasts_by_use:
            return row.ending_by(self.limit) == row
        return row.expires_at == self.row.expires_at


def check(service: Service, *, repair: bool) -> tuple[int, list[Fault]]:
    """The number of live memories, and the faults. Purges must be paused."""
    store = service.store
    # A repair keeps writers out, so that it cannot put an older state over a newer one.
    with store.ledger.write() if repair else store.ledger.snapshot() as connection:
        erased = {entry.header.subject for entry in store.entries(connection, action=Action.ERASE)}
        shortened = shortenings.logged(store, connection)
        expected = _replay(store, connection, erased, shortened)
        faults = list(_check_vault(store, expected))
        if shortenings.read(connection) != shortened:
            problem = "the periods applied to what is stored differ from the ledger's"
            faults.append(Fault(store="catalogue", problem=problem, repaired=repair))
        wrong = list(_differences(connection, expected, erased))
        if repair and shortenings.read(connection) != shortened:
            shortenings.put(connection, shortened)
        for memory, problem in wrong:
            problem = f"memory {memory[:32]} {problem}"
            faults.append(Fault(store="catalogue", problem=problem, repaired=repair))
            if repair:
                catalogue.drop(connection, memory)
                if one := expected.get(memory):
                    insert(connection, catalogue.new(one.row, one.values, one.sources))
    if wrong and repair:
        service.views.forget_all()
    rows = (one.row for one in expected.values())
    return sum(row.is_live and row.core != catalogue.NO_CORE for row in rows), faults


def _replay(
    store: Store, connection: Connection, erased: set[str | None], shortened: Shortenings
) -> dict[str, _Expected]:
    expected: dict[str, _Expected] = {}
    key_for = store.body_keys()
    for entry in store.entries(connection, log="semantic", action=Action.that(Does.CHANGES)):
        header = entry.header
        if header.memory and not (header.subject and header.subject in erased):
            known, owner = expected.get(header.memory), header.subject or header.tenant
            if known is None or known.row.owner != owner:  # a merge stores it all again
                core = header.core if header.action in Action.that(Does.EMBEDS) else None
                whose = header.tenant, owner, core or catalogue.NO_CORE
                first = Entries.around(header.index).operation
                expected[header.memory] = _Expected(catalogue.row_of(header.memory, *whose, first))
            expected[header.memory].apply(entry, key_for(header), shortened)
    return expected


def _differences(
    connection: Connection, expected: dict[str, _Expected], erased: set[str | None]
) -> Iterator[tuple[str, str]]:
    (uses, cited), unseen = catalogue.all_links(connection), set(expected)
    swept = shortenings.SWEPT.get(connection)
    for row in catalogue.every(connection):
        unseen.discard(row.id)
        if (one := expected.get(row.id)) is None:
            if row.owner not in erased:
                yield row.id, "is not in the ledger"
        elif one.row != row._replace(
            expires_at=one.row.expires_at, used_at=one.row.used_at, relevance=0
        ):
            yield row.id, "differs from the ledger"
        elif not (one.ends_as(row) or (one.is_shortened and swept is not None and row.id > swept)):
            yield row.id, "has another expiry than the ledger's"
        elif uses[row.id] != one.values:
            yield row.id, "lists other vault values than it uses"
        elif cited[row.id] != one.sources:
            yield row.id, "lists other sources than it has"
    yield from ((memory, "is missing") for memory in unseen)


def _check_vault(store: Store, expected: dict[str, _Expected]) -> Iterator[Fault]:
    needed: defaultdict[str, set[int]] = defaultdict(set)
    for one in expected.values():
        needed[one.row.owner] |= one.values
    for subject, values in needed.items():
        owner = store.keys.subject(subject) if values else None
        lost = (
            len(values.difference(store.keys.database.query(vault.intact, owner))) if owner else 0
        )
        # With no key the subject was erased a moment ago: verification has vouched for the rest.
        if lost and store.keys.subject(subject):
            problem = f"subject {subject} has lost {lost} value(s), which only a backup holds"
            yield Fault(store="vault", problem=problem)
