"""Each subject's sealed values, and the rules for adding and sweeping them.

Subjects and vault rows commit before the ledger entries that use them, and whatever the ledger
never comes to use is swept. A sweep holds the ledger's write lock, and a commit checks under that
lock that its subject and values still exist. Pins only spare this process's writes another attempt.

A subject's sealed counters are the vault's stamp: every change seals them again, and is stored only
if the stamp still stands.
"""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from cachetools import Cache, LRUCache

from twincore.clock import Clock
from twincore.engine.locks import NamedLocks
from twincore.engine.scans import Scans
from twincore.errors import Unavailable
from twincore.storage.caller import forbid
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.records import Stale
from twincore.storage.store import Store
from twincore.storage.tables import blocklist, catalogue, statuses, vault
from twincore_guard import Guard, Masked, Scan, TokenBook, VaultValue

_CACHED_VALUES = 200_000


@dataclass(eq=False)
class Claim:
    """One write's hold on one user's vault."""

    owner: Owner
    book: TokenBook
    stamp: bytes | None
    pinned: set[int] = field(default_factory=set)
    grew: bool = False


class Vaults:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._keys = store.keys
        self.scans = Scans()
        self._locks = NamedLocks()
        self._shared = threading.Lock()
        self._claims: set[Claim] = set()
        self._enrolled: Counter[str] = Counter()
        # The subjects whose books are out of the cache, and may go back in.
        self._taken: set[str] = set()
        # Each with its stamp, and the time of its last use.
        self._books: LRUCache[str, tuple[TokenBook, bytes | None, float]] = LRUCache(
            _CACHED_VALUES, lambda held: min(_CACHED_VALUES, 20 + len(held[0].values()))
        )

    def _take(self, owner: Owner) -> Claim:
        """Take a book out of the cache. Only one that matches the disk is put back."""
        with self._shared:
            cached = self._books.pop(owner.id, None)
            self._taken.add(owner.id)
        with self._keys.database.snapshot() as connection:
            for stamp in self._keys.counters(connection, owner.id):
                if cached is not None and cached[1] == stamp:
                    return Claim(owner, cached[0], stamp)
                counters = owner.open(stamp, "counters") if stamp else {}
                book = TokenBook(vault.values(connection, owner).values(), counters)
                return Claim(owner, book, stamp)
        raise Stale

    @contextmanager
    def _books_of(self, owners: Collection[Owner]) -> Iterator[list[Claim]]:
        ids = {owner.id for owner in owners}
        with self._locks.hold(ids):
            try:
                claims = [self._take(owner) for owner in owners]
                yield claims
                now = self._clock().timestamp()
                with self._shared:
                    for claim in claims:
                        if claim.owner.id in self._taken:
                            self._books[claim.owner.id] = (claim.book, claim.stamp, now)
            finally:
                with self._shared:
                    self._taken -= ids

    def mask(
        self, guard: Guard, scan: Scan, owner: Owner | None, *, search: bool = False
    ) -> Masked:
        """Mask with the tokens that exist, adding none."""
        if owner is None or owner.subject is None:
            return guard.mask(scan, None, allocate=False)
        with self._books_of([owner]) as (claim,):
            return guard.mask(scan, claim.book, search=search)

    def values(self, owner: Owner) -> Mapping[int, VaultValue]:
        if owner.subject is None:
            return {}
        with self._books_of([owner]) as (claim,):
            return dict(claim.book.values())

    def values_in(self, owner: Owner, contents: Iterable[Masked]) -> dict[int, VaultValue]:
        """Only the values behind these contents' tokens."""
        ids = {value for masked in contents for value in masked.value_ids}
        found = self._keys.database.query(vault.values, owner, ids) if ids else {}
        if len(found) < len(ids):
            raise Stale
        return found

    def idle(self, since: float) -> set[str]:
        """The subjects of whom something is open, and whose vault has not been used since then."""
        with self._shared:
            used = {subject: Cache.__getitem__(self._books, subject)[2] for subject in self._books}
        return {one for one in {*used, *self.scans.subjects()} if used.get(one, 0) <= since}

    def forget(self, subject: str) -> None:
        """It does not wait for a long write that has the book."""
        self.scans.forget(subject)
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
    def allocate(
        self, pins: list[Claim], owners: Iterable[Owner]
    ) -> Iterator[Callable[[Guard, Scan, Owner], Masked]]:
        """Lock these owners' vaults, give what masks for them, and store what the block adds."""
        with self._books_of({owner for owner in owners if owner.subject}) as claims:
            pins += claims
            with self._shared:
                self._claims.update(claims)
            by_owner = {claim.owner: claim for claim in claims}

            def mask(guard: Guard, scan: Scan, owner: Owner) -> Masked:
                if owner.subject is None:
                    return guard.mask(scan, None)
                masked = guard.mask(scan, by_owner[owner].book, allocate=True)
                by_owner[owner].pinned |= masked.value_ids
                return masked

            yield mask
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
        return not self._store.ledger.query(statuses.read, subject).recorded

    def _enrol(self, tenant: str, user_ids: list[str]) -> dict[str, Owner]:
        if not user_ids:
            return {}
        for user_id in user_ids:
            self._require_unblocked(tenant, user_id)
        keys = self._keys
        with keys.database.write() as connection:
            return {
                user: keys.holder(keys.lookup(tenant, user))
                or keys.add_subject(connection, tenant, user)
                for user in user_ids
            }

    def _require_unblocked(self, tenant: str, user_id: str) -> None:
        if self._store.ledger.query(blocklist.has, self._keys.blocklist_hash(tenant, user_id)):
            raise forbid("This user was erased and asked to be blocked.", "user_blocked")

    def _save(self, claims: list[Claim]) -> None:
        added = {claim: values for claim in claims if (values := claim.book.take_new())}
        if not added:
            return
        with self._keys.database.write() as connection:
            for claim, values in added.items():
                owner, old = claim.owner, claim.stamp
                claim.stamp = owner.seal(dict(claim.book.counters), "counters")
                if not self._keys.swap_counters(connection, owner.id, old, claim.stamp):
                    raise Stale
                vault.add(connection, self._keys.tenant(owner.tenant), owner, values)
        for claim in added:
            claim.grew = True

    def sweep(self, owners: Iterable[str]) -> bool:
        """Drop values that no memory uses, and subjects that the ledger never heard of.

        Returns whether anything was dropped. The key store's vacuum takes it off the disk.
        """
        return any([self._sweep(subject) for subject in owners])  # noqa: C419 - sweep them all

    def _sweep(self, subject: str) -> bool:
        with self._store.ledger.write() as ledger, self._keys.database.write() as connection:
            with self._shared:
                claims = [claim for claim in self._claims if claim.owner.id == subject]
                is_pinned = bool(claims) or subject in self._enrolled
            recorded = statuses.read(ledger, subject).recorded
            unused = vault.ids_of(connection, subject) - catalogue.values_used(ledger, subject)
            if doomed := unused.difference(*(claim.pinned for claim in claims)):
                vault.drop(connection, subject, doomed)
                self._stamp_again(connection, subject)
            if is_kept := recorded or is_pinned:
                self._keys.set_swept(connection, subject, recorded and doomed == unused)
            else:
                self._keys.drop_subject(connection, subject)
        if dropped := bool(doomed) or not is_kept:
            self.forget(subject)
        return dropped

    def erase(self, subject: str, names: Collection[str]) -> None:
        """Destroy the named rows and their other spellings, also where a merge has taken them."""
        keys = self._keys
        with self._store.ledger.write() as ledger, keys.database.write() as connection:
            subjects = [subject, *filter(None, [statuses.read(ledger, subject).merged_into])]
            for owner in filter(None, map(keys.subject, subjects)):
                ids = vault.named(connection, owner.id, names)
                if doomed := vault.spellings(connection, owner, ids):
                    vault.erase(connection, keys.tenant(owner.tenant), owner, doomed)
                    self._stamp_again(connection, owner.id)
        for one in subjects:
            self.forget(one)

    def require_unchanged(self, owner: Owner, values: Mapping[int, VaultValue]) -> None:
        """An edit masks stored values again, and must not bring back one that was just erased."""
        if values and self._keys.database.query(vault.values, owner, values.keys()) != values:
            raise Stale

    def _stamp_again(self, connection: Connection, subject: str) -> None:
        for old in self._keys.counters(connection, subject):
            if old and (owner := self._keys.subject(subject)):
                new = owner.seal(owner.open(old, "counters"), "counters")
                self._keys.swap_counters(connection, subject, old, new)
