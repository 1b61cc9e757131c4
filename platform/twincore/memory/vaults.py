"""Each subject's sealed values, and the rules for adding and sweeping them.

Subjects and vault rows commit before the ledger entries that use them, and whatever the ledger
never comes to use is swept. A sweep holds the ledger's write lock, and a commit checks under that
lock that its subject and values still exist. Pins only spare this process's writes another attempt.

A subject's sealed counters are the vault's stamp: every change seals them again, and is stored only
if the stamp still stands.
"""

import secrets
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, field

import sqlalchemy as sa
from cachetools import LRUCache

from twincore.access.caller import forbid
from twincore.errors import Unavailable
from twincore.memory.locks import NamedLocks
from twincore.storage import standing
from twincore.storage.owner import Owner, new_id
from twincore.storage.recorder import Stale
from twincore.storage.store import Store
from twincore.storage.tables import blocks, subjects, value_uses, vault
from twincore_guard import Guard, Masked, Scan, TokenBook, VaultValue

_CACHED_VALUES = 200_000
_COUNTERS = sa.select(subjects.c.counters).where(subjects.c.id == sa.bindparam("subject"))


@dataclass(eq=False)
class Claim:
    """One write's hold on one user's vault."""

    owner: Owner
    book: TokenBook
    stamp: bytes | None
    pinned: set[int] = field(default_factory=set)
    grew: bool = False

    def mask(self, guard: Guard, scan: Scan) -> Masked:
        masked = guard.mask(scan, self.book, allocate=True)
        self.pinned |= masked.value_ids
        return masked


class Vaults:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys = store.keys
        self._locks = NamedLocks()
        self._shared = threading.Lock()
        self._claims: set[Claim] = set()
        self._enrolled: Counter[str] = Counter()
        # The subjects whose books are out of the cache, and may go back in.
        self._taken: set[str] = set()
        self._books: LRUCache[str, tuple[TokenBook, bytes | None]] = LRUCache(
            _CACHED_VALUES, lambda held: min(_CACHED_VALUES, 20 + len(held[0].values()))
        )

    def _take(self, owner: Owner) -> Claim:
        """Take a book out of the cache. Only one that matches the disk is put back."""
        with self._shared:
            cached = self._books.pop(owner.id, None)
            self._taken.add(owner.id)
        with self._keys.database.snapshot() as connection:
            row = connection.execute(_COUNTERS, {"subject": owner.id}).first()
            if row is None:
                raise Stale
            if cached is not None and cached[1] == row.counters:
                return Claim(owner, *cached)
            rows = connection.execute(sa.select(vault).where(vault.c.subject == owner.id)).all()
        values = [VaultValue(*owner.open(r.sealed, f"value {r.id}")) for r in rows]
        counters = owner.open(row.counters, "counters") if row.counters else {}
        return Claim(owner, TokenBook(values, counters), row.counters)

    @contextmanager
    def _books_of(self, owners: Collection[Owner]) -> Iterator[list[Claim]]:
        ids = {owner.id for owner in owners}
        with self._locks.hold(ids):
            try:
                claims = [self._take(owner) for owner in owners]
                yield claims
                with self._shared:
                    for claim in claims:
                        if claim.owner.id in self._taken:
                            self._books[claim.owner.id] = (claim.book, claim.stamp)
            finally:
                with self._shared:
                    self._taken -= ids

    def mask(self, guard: Guard, scan: Scan, owner: Owner | None) -> Masked:
        """Mask with the tokens that exist, adding none."""
        if owner is None or owner.subject is None:
            return guard.mask(scan, None, allocate=False)
        with self._books_of([owner]) as (claim,):
            return guard.mask(scan, claim.book, allocate=False)

    def values(self, owner: Owner) -> Mapping[int, VaultValue]:
        if owner.subject is None:
            return {}
        with self._books_of([owner]) as (claim,):
            return dict(claim.book.values())

    def forget(self, subject: str) -> None:
        """It does not wait for a long write that has the book."""
        with self._shared:
            self._books.pop(subject, None)
            self._taken.discard(subject)

    @contextmanager
    def pins(self) -> Iterator[list[Claim]]:
        """The span of a write. If it fails, what it added to the vaults is taken out again."""
        claims: list[Claim] = []
        failed = True
        try:
            yield claims
            failed = False
        finally:
            with self._shared:
                self._claims.difference_update(claims)
            if failed:
                self._tidy(claim.owner.id for claim in claims if claim.grew)

    def _tidy(self, subjects: Iterable[str]) -> None:
        # On a full disk this fails too, and the scheduled sweep does it later.
        with suppress(Unavailable):
            self.sweep(subjects)

    @contextmanager
    def allocate(self, pins: list[Claim], owners: Iterable[Owner]) -> Iterator[dict[Owner, Claim]]:
        """Lock the vaults of the subjects among `owners`, and store what the block adds to them."""
        with self._books_of({owner for owner in owners if owner.subject}) as claims:
            pins += claims
            with self._shared:
                self._claims.update(claims)
            yield {claim.owner: claim for claim in claims}
            self._save(claims)

    @contextmanager
    def enrolled(self, tenant: str, user_ids: Collection[str]) -> Iterator[dict[str, Owner]]:
        """These users' subjects, made if need be. One lasts if the block logs an entry for it."""
        found = {user_id: self._keys.find_subject(tenant, user_id) for user_id in user_ids}
        known = {user_id: owner for user_id, owner in found.items() if owner}
        new = self._enrol(tenant, [user_id for user_id in found if user_id not in known])
        pinned = Counter(owner.id for owner in (known | new).values())
        with self._shared:
            self._enrolled += pinned
        failed = True
        try:
            # Again, now that the subjects exist: an erasure either finds one, or is seen here.
            for user_id in new:
                self._require_unblocked(tenant, user_id)
            yield known | new
            failed = False
        finally:
            with self._shared:
                self._enrolled -= pinned
            if failed:
                self._tidy(filter(self._is_unrecorded, pinned))

    def _is_unrecorded(self, subject: str) -> bool:
        with self._store.ledger.read() as connection:
            return not standing.read(connection, subject).recorded

    def _enrol(self, tenant: str, user_ids: list[str]) -> dict[str, Owner]:
        if not user_ids:
            return {}
        for user_id in user_ids:
            self._require_unblocked(tenant, user_id)
        made = {}
        with self._keys.database.write() as connection:
            for user_id in user_ids:
                if (owner := self._keys.find_subject(tenant, user_id)) is None:
                    owner = Owner(new_id(), tenant, secrets.token_bytes(32))
                    self._keys.add_subject(connection, owner, self._keys.lookup(tenant, user_id))
                made[user_id] = owner
        return made

    def _require_unblocked(self, tenant: str, user_id: str) -> None:
        with self._store.ledger.read() as connection:
            block = blocks.c.hash == self._keys.block_hash(tenant, user_id)
            if connection.scalar(sa.select(sa.exists().where(block))):
                raise forbid("This user was erased and asked to be blocked.", "user_blocked")

    def _save(self, claims: list[Claim]) -> None:
        added = [(claim, claim.book.take_new()) for claim in claims]
        added = [(claim, values) for claim, values in added if values]
        if not added:
            return
        with self._keys.database.write() as connection:
            for claim, values in added:
                self._store_values(connection, claim, values)
        for claim, _ in added:
            claim.grew = True

    def _store_values(
        self, connection: sa.Connection, claim: Claim, values: Sequence[VaultValue]
    ) -> None:
        owner = claim.owner
        unchanged = (subjects.c.id == owner.id) & (subjects.c.counters == claim.stamp)
        claim.stamp = owner.seal(dict(claim.book.counters), "counters")
        change = subjects.update().where(unchanged).values(counters=claim.stamp, swept=False)
        if not connection.execute(change).rowcount:
            raise Stale
        rows = [
            {"subject": owner.id, "id": v.id, "sealed": owner.seal(astuple(v), f"value {v.id}")}
            for v in values
        ]
        connection.execute(vault.insert(), rows)

    def unswept(self) -> list[str]:
        with self._keys.database.read() as connection:
            return list(connection.scalars(sa.select(subjects.c.id).where(~subjects.c.swept)))

    def sweep(self, owners: Iterable[str]) -> bool:
        """Drop values that no memory uses, and subjects that the ledger never heard of.

        Returns whether anything was dropped. The key store's vacuum takes it off the disk.
        """
        return any([self._sweep(subject) for subject in owners])  # noqa: C419 - sweep them all

    def _sweep(self, subject: str) -> bool:
        with self._store.ledger.write():
            with self._shared:
                claims = [claim for claim in self._claims if claim.owner.id == subject]
                is_pinned = bool(claims) or subject in self._enrolled
            with self._store.ledger.snapshot() as connection:
                recorded = standing.read(connection, subject).recorded
                uses = sa.select(value_uses.c.value).where(value_uses.c.owner == subject)
                used = set(connection.scalars(uses))
            with self._keys.database.write() as connection:
                stored = sa.select(vault.c.id).where(vault.c.subject == subject)
                unused = set(connection.scalars(stored)) - used
                doomed = unused.difference(*(claim.pinned for claim in claims))
                this = subjects.c.id == subject
                if recorded or is_pinned:
                    swept = recorded and doomed == unused
                    connection.execute(subjects.update().where(this).values(swept=swept))
                else:
                    connection.execute(subjects.delete().where(this))
                if doomed:
                    one = sa.and_(vault.c.subject == subject, vault.c.id == sa.bindparam("value"))
                    connection.execute(vault.delete().where(one), [{"value": v} for v in doomed])
                    self._stamp_again(connection, subject)
            dropped = bool(doomed) or not (recorded or is_pinned)
            if dropped:
                self.forget(subject)
            return dropped

    def _stamp_again(self, connection: sa.Connection, subject: str) -> None:
        counters = connection.scalar(_COUNTERS, {"subject": subject})
        if counters and (owner := self._keys.subject(subject)):
            stamp = owner.seal(owner.open(counters, "counters"), "counters")
            connection.execute(
                subjects.update().where(subjects.c.id == subject), {"counters": stamp}
            )
