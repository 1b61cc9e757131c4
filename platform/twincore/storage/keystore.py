"""The key store: every key, wrapped by the master key, and the map from user ids to subjects."""

import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from twincore.errors import SetupError, Unavailable
from twincore.storage import master_key
from twincore.storage.database import Connection, Database
from twincore.storage.owner import Owner, new_id
from twincore.storage.tables import schema, vault
from twincore.storage.tables.schema import subjects, tenants
from twincore_audit import SealKey, Signer, Tampered, VerifierKey

DEFAULT_TENANT = "default"

# Only columns that every release has, since a ledger is verified without being migrated.
_KEYED = sa.select(*subjects.c["id", "tenant", "lookup", "wrapped"])
_SUBJECT_BY_ID = _KEYED.where(subjects.c.id == sa.bindparam("key"))
_NAMED = _SUBJECT_BY_ID.add_columns(subjects.c.user_id)
_SUBJECT_BY_LOOKUP = sa.select(subjects).where(subjects.c.lookup == sa.bindparam("key"))
_COUNTERS = _SUBJECT_BY_ID.with_only_columns(subjects.c.counters)
_SECRETS = sa.select(schema.secrets)
_WRAPPED = (schema.secrets, tenants, subjects)


def _context(row: Any) -> bytes:
    """Binds a wrapped key to its row, so that it cannot be moved to another user or tenant."""
    if "id" not in row:
        return f"secret {row['name']}".encode()
    return f"owner {row['id']} {row.get('tenant', '')} {row['lookup']}".encode()


class KeyStore:
    def __init__(self, database: Database, key_file: Path) -> None:
        self.database = database
        self.key_file = key_file
        self._tenants: dict[str, Owner] = {}
        self._load_masters(self._secret_row("deployment"))

    def _load_masters(self, row: sa.RowMapping) -> None:
        """Read the key files. The one that wraps `row` wraps new keys too.

        It is a retired one if this is a backup, or if another deployment has rotated the file.
        """
        keys = master_key.candidates(self.key_file)
        masters = [SealKey(key) for key in keys]
        for key, master in zip(keys, masters, strict=True):
            with suppress(Tampered):
                secret = master.open(row["wrapped"], _context(row))
                # Seals and hashes what belongs to no tenant: lookups, names and keys' rights.
                self.deployment = Owner("", "", secret)
                self._masters = sorted(masters, key=lambda other: other is not master)
                self._master_key = key
                self._wrapped = row["wrapped"]
                return
        raise SetupError(
            f"The master key at {self.key_file} is the wrong one for this data. "
            "Set TWINCORE_MASTER_KEY_FILE to the key that it was last opened with. If that "
            f"key was rotated, put its {self.key_file.name}.retired-… file back beside this one.",
            code="master_key_wrong",
        )

    def retired_file(self) -> Path | None:
        """The retired key that this store cannot yet do without, if any."""
        retired = master_key.retired(self.key_file)
        if retired:
            self.database.query(self.refresh)
        for path, key in retired.items():
            if key == self._master_key != master_key.read(self.key_file):
                return path
        return None

    def refresh(self, connection: Connection) -> bytes:
        """Follow a rotation by another process. The result changes when the signers do."""
        rows = {row["name"]: row for row in connection.execute(_SECRETS).mappings()}
        if not {"deployment", "signers"} <= set(rows):
            return b""
        if rows["deployment"]["wrapped"] != self._wrapped:
            self._load_masters(rows["deployment"])
        return bytes(rows["signers"]["wrapped"])

    @classmethod
    def create(cls, database: Database, key_file: Path, origin: str) -> "KeyStore":
        key = master_key.read(key_file) if key_file.exists() else master_key.create(key_file)
        row = {"name": "deployment"}
        wrapped = SealKey(key).seal(secrets.token_bytes(32), _context(row))
        with database.write() as connection:
            connection.execute(schema.secrets.insert(), {**row, "wrapped": wrapped})
        store = cls(database, key_file)
        store.add_signer(origin, first_size=0)
        store.add_tenant(DEFAULT_TENANT)
        return store

    def _wrap(self, connection: Connection, row: dict[str, Any], secret: bytes) -> dict[str, Any]:
        """Inside the write's transaction, so that a retired master key wraps nothing more."""
        self.refresh(connection)
        return {**row, "wrapped": self._masters[0].seal(secret, _context(row))}

    def _unwrap(self, row: Any) -> bytes:
        # There is a second master key only after a rotation has begun.
        *others, last = self._masters
        for master in others:
            try:
                return master.open(row["wrapped"], _context(row))
            except Tampered:
                continue
        return last.open(row["wrapped"], _context(row))

    def _one(self, query: sa.Select[Any], **parameters: str) -> sa.RowMapping | None:
        with self.database.read() as connection:
            return connection.execute(query, parameters).mappings().first()

    def _secret_row(self, name: str) -> sa.RowMapping:
        row = self._one(sa.select(schema.secrets).where(schema.secrets.c.name == name))
        if row is None:
            raise SetupError(f"The key store has lost its {name} key.", code="key_store_damaged")
        return row

    def signers(self) -> tuple[list[tuple[VerifierKey, int]], Signer]:
        """Every verifier key with the tree size from which it signs, and today's signer."""
        stored = json.loads(self._unwrap(self._secret_row("signers")))
        keys = [(VerifierKey.parse(key), first) for key, first in stored["keys"]]
        return keys, Signer.from_seed(keys[-1][0].name, bytes.fromhex(stored["seed"]))

    def add_signer(self, origin: str, first_size: int) -> None:
        """Sign with a new key from `first_size` on. The old private key is not kept."""
        earlier = self.signers()[0] if first_size else []
        signer = Signer.generate(origin)
        keys = [(str(key), first) for key, first in earlier if first < first_size]
        stored = {"keys": [*keys, (str(signer.verifier), first_size)], "seed": signer.seed.hex()}
        with self.database.write() as connection:
            row = self._wrap(connection, {"name": "signers"}, json.dumps(stored).encode())
            connection.execute(schema.secrets.delete().where(schema.secrets.c.name == "signers"))
            connection.execute(schema.secrets.insert(), row)

    def tenant(self, tenant: str) -> Owner:
        if tenant not in self._tenants:
            self._tenants[tenant] = Owner(tenant, tenant, self._unwrap(self._tenant_row(tenant)))
        return self._tenants[tenant]

    def _tenant_row(self, tenant: str) -> sa.RowMapping:
        row = self._one(sa.select(tenants).where(tenants.c.id == tenant))
        if row is None:
            raise SetupError("The key store has lost a tenant's key.", code="key_store_damaged")
        return row

    def tenants(self) -> list[Owner]:
        with self.database.read() as connection:
            ids = list(connection.scalars(sa.select(tenants.c.id)))
        return [self.tenant(id) for id in ids]

    def tenant_name(self, tenant: str) -> str:
        return str(self.tenant(tenant).open(self._tenant_row(tenant)["name"], "name"))

    def find_tenant(self, name: str) -> Owner | None:
        lookup = self.deployment.hash("tenant", name)
        row = self._one(sa.select(tenants).where(tenants.c.lookup == lookup))
        return Owner(row["id"], row["id"], self._unwrap(row)) if row else None

    def add_tenant(self, name: str) -> Owner:
        with self.database.write() as connection:
            if existing := self.find_tenant(name):
                return existing
            tenant = new_id()
            owner = Owner(tenant, tenant, secrets.token_bytes(32))
            lookup = self.deployment.hash("tenant", name)
            row = {"id": tenant, "lookup": lookup, "name": owner.seal(name, "name")}
            connection.execute(tenants.insert(), self._wrap(connection, row, owner.secret))
        return owner

    def lookup(self, tenant: str, user_id: str) -> str:
        return self.deployment.hash("user", tenant, user_id)

    def blocklist_hash(self, tenant: str, user_id: str) -> str:
        return self.deployment.hash("block", tenant, user_id)

    def _subject(self, query: sa.Select[Any], key: str) -> Owner | None:
        row = self._one(query, key=key)
        return Owner(row["id"], row["tenant"], self._unwrap(row)) if row else None

    def find_subject(self, tenant: str, user_id: str) -> Owner | None:
        """A subject that lacks its user id learns it, so call this outside a write of the keys."""
        row = self._one(_SUBJECT_BY_LOOKUP, key=self.lookup(tenant, user_id))
        if row is None:
            return None
        owner = Owner(row["id"], row["tenant"], self._unwrap(row))
        if row["user_id"] is None:
            still = subjects.update().where(*(subjects.c[n] == row[n] for n in ("id", "lookup")))
            # A full disk must not stop an erasure. The next request tries again.
            with suppress(Unavailable), self.database.write() as connection:
                connection.execute(still.values(user_id=owner.seal(user_id, "user id")))
        return owner

    def user_id(self, subject: str | None) -> str | None:
        """None for a subject that is erased or merged, or has yet to learn its user id."""
        row = self._one(_NAMED, key=subject) if subject else None
        if row is None or row["user_id"] is None:
            return None
        owner = Owner(row["id"], row["tenant"], self._unwrap(row))
        return str(owner.open(row["user_id"], "user id"))

    def subject(self, subject: str) -> Owner | None:
        return self._subject(_SUBJECT_BY_ID, subject)

    def owner(self, tenant: str, owner: str | None) -> Owner | None:
        """The subject or tenant with this id. None means that its key has been shredded."""
        return self.tenant(tenant) if owner is None or owner == tenant else self.subject(owner)

    def add_subject(self, connection: Connection, tenant: str, user_id: str) -> Owner:
        owner = Owner(new_id(), tenant, secrets.token_bytes(32))
        sealed = owner.seal(user_id, "user id")
        return self._insert(connection, owner, self.lookup(tenant, user_id), sealed)

    def _insert(
        self, connection: Connection, owner: Owner, lookup: str, user_id: bytes | None = None
    ) -> Owner:
        row = {"id": owner.id, "tenant": owner.tenant, "lookup": lookup}
        wrapped = self._wrap(connection, row, owner.secret)
        new = {"swept": False, "searchable": True, "user_id": user_id}
        connection.execute(subjects.insert(), wrapped | new)
        return owner

    def lookup_of(self, subject: str) -> str | None:
        """The keyed hash of a subject's user id. None if no user id leads to it."""
        row = self._one(_SUBJECT_BY_ID, key=subject)
        return None if row is None or row["lookup"] == subject else str(row["lookup"])

    def holder(self, lookup: str) -> Owner | None:
        return self._subject(_SUBJECT_BY_LOOKUP, lookup)

    def reinstate(self, owner: Owner, lookup: str) -> Owner:
        """Add a subject that was made after this copy of the key store."""
        return self.database.change(self._insert, owner, lookup)

    def unlink(self, subject: str) -> None:
        """Free a subject's user id for someone new. Its key stays."""
        if self.lookup_of(subject) is None:
            return
        with self.database.write() as connection:
            if owner := self.subject(subject):
                row = {"id": subject, "tenant": owner.tenant, "lookup": subject, "user_id": None}
                change = subjects.update().where(
                    subjects.c.id == subject, subjects.c.lookup != subject
                )
                change = change.values(former_lookup=subjects.c.lookup)
                connection.execute(change, self._wrap(connection, row, owner.secret))

    def former_lookup(self, subject: str) -> str | None:
        """The keyed hash of the user id that a merged subject had."""
        row = self._one(_SUBJECT_BY_ID.with_only_columns(subjects.c.former_lookup), key=subject)
        return row["former_lookup"] if row else None

    def formerly(self, tenant: str, user_id: str) -> list[str]:
        """The subjects that had this user id until they were merged into another."""
        had = subjects.c.former_lookup == self.lookup(tenant, user_id)
        with self.database.read() as connection:
            return list(connection.scalars(sa.select(subjects.c.id).where(had)))

    def drop_subject(self, connection: Connection, subject: str) -> None:
        connection.execute(subjects.delete().where(subjects.c.id == subject))
        vault.drop_subject(connection, subject)

    def shred(self, subject: str) -> None:
        """Destroy a subject's key, its place in the map and its vault."""
        self.database.change(self.drop_subject, subject)

    def counters(self, connection: Connection, subject: str) -> list[bytes | None]:
        """The vault's sealed counters. The list is empty if the subject has gone."""
        return list(connection.scalars(_COUNTERS, {"key": subject}))

    def swap_counters(
        self, connection: Connection, subject: str, old: bytes | None, new: bytes
    ) -> bool:
        """False if they were no longer `old`. Otherwise the subject is owed a sweep."""
        unchanged = (subjects.c.id == subject) & (subjects.c.counters == old)
        change = subjects.update().where(unchanged).values(counters=new, swept=False)
        return bool(connection.execute(change).rowcount)

    def set_swept(self, connection: Connection, subject: str, swept: bool) -> None:
        connection.execute(subjects.update().where(subjects.c.id == subject).values(swept=swept))

    def unswept(self) -> list[str]:
        with self.database.read() as connection:
            return list(connection.scalars(sa.select(subjects.c.id).where(~subjects.c.swept)))

    def rotate_master(self) -> Path:
        """Wrap every key under a new master key, and say where the old one went.

        Both keys are on disk until the end, so a crash at any point leaves the store readable,
        and running this again finishes the job.
        """
        waiting = master_key.successor(self.key_file)
        with master_key.rotating(self.key_file):
            new = master_key.read(waiting) if waiting.exists() else master_key.create(waiting)
            self.wrap_again(SealKey(new))
            retired = master_key.promote(self.key_file)
        self.database.vacuum()
        return retired

    def wrap_again(self, master: SealKey | None = None) -> None:
        """Put every key under `master`, or else under the one in the key file."""
        master = master or SealKey(master_key.read(self.key_file))
        with self.database.write() as connection:
            self.refresh(connection)
            self._masters = [*self._masters, master]
            for table in _WRAPPED:
                (name,) = table.primary_key
                for row in connection.execute(sa.select(table)).mappings().all():
                    wrapped = master.seal(self._unwrap(row), _context(row))
                    change = table.update().where(name == row[name.name]).values(wrapped=wrapped)
                    connection.execute(change)
        self._load_masters(self._secret_row("deployment"))
