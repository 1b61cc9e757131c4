"""The tables beside the chain, and those of the key store. Times are seconds since 1970.

The module that owns a table says what its rows mean, and holds all of its SQL.
"""

import sqlalchemy as sa

Id = sa.String(32)
Hash = sa.String(64)
SLOT_LENGTH = 120
_EXPIRES = sa.text("expires_at IS NOT NULL")
_IS_RECORD = sa.text("kind IS NOT NULL")

ledger = sa.MetaData()

memories = sa.Table(
    "memories",
    ledger,
    sa.Column("id", Id, primary_key=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("owner", Id, nullable=False),
    sa.Column("core", sa.String(8), nullable=False),
    sa.Column("state", sa.String(8), nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("first_entry", sa.BigInteger, nullable=False),
    sa.Column("entry", sa.BigInteger, nullable=False),
    sa.Column("expires_at", sa.Double),
    sa.Column("used_at", sa.Double),
    sa.Column("relevance", sa.Double, nullable=False),
    sa.Column("kind", sa.String(16)),
    sa.Column("slot", sa.String(SLOT_LENGTH)),
    sa.Index("memories_by_owner", "owner", "entry"),
    sa.Index("memories_by_core", "core", "entry"),
    sa.Index("memories_by_expiry", "expires_at", sqlite_where=_EXPIRES, postgresql_where=_EXPIRES),
    sa.Index(
        "memories_by_slot",
        *("owner", "kind", "slot"),
        sqlite_where=_IS_RECORD,
        postgresql_where=_IS_RECORD,
    ),
)

# What each record was made from, so that a removal reaches it.
sources = sa.Table(
    "sources",
    ledger,
    sa.Column("owner", Id, primary_key=True),
    sa.Column("source", Id, primary_key=True),
    sa.Column("memory", Id, primary_key=True, index=True),
    sqlite_with_rowid=False,
)

segments = sa.Table(
    "segments",
    ledger,
    sa.Column("owner", Id, primary_key=True),
    sa.Column("name", Id, primary_key=True),
    sa.Column("seen", sa.BigInteger, nullable=False),  # the last entry that it took in
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

extractions = sa.Table(
    "extractions",
    ledger,
    sa.Column("memory", Id, primary_key=True),
    sa.Column("owner", Id, nullable=False, index=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("session", Id, nullable=False),
    sa.Column("owed_at", sa.Double, nullable=False),
    sa.Column("free_at", sa.Double, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
)

value_uses = sa.Table(
    "value_uses",
    ledger,
    sa.Column("owner", Id, primary_key=True),
    sa.Column("memory", Id, primary_key=True),
    sa.Column("value", sa.Integer, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)

idempotency = sa.Table(
    "idempotency",
    ledger,
    sa.Column("owner", Id, primary_key=True),
    sa.Column("key", Hash, primary_key=True),
    sa.Column("memory", Id, nullable=False, index=True),
    sa.Column("request", Hash),
    sqlite_with_rowid=False,
)

# See statuses.py.
standings = sa.Table(
    "standings",
    ledger,
    sa.Column("subject", Id, primary_key=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("erased_entry", sa.BigInteger),
    sa.Column("restricted", sa.Boolean, nullable=False),
    sa.Column("awaits_erasure", sa.Boolean, nullable=False),
    sa.Column("withdrawn", sa.JSON, nullable=False),
    sa.Column("merged_into", Id, index=True),
    # See tiers.py.
    sa.Column("tier", sa.String(8)),
    sa.Column("tier_entry", sa.BigInteger),
    sa.Column("tier_due", sa.Double),
    *(
        sa.Index(f"standings_by_{name}", name, sqlite_where=is_set, postgresql_where=is_set)
        for name in ("tier", "tier_entry", "tier_due")
        for is_set in [sa.text(f"{name} IS NOT NULL")]
    ),
)

cold = sa.Table(
    "cold",
    ledger,
    sa.Column("memory", Id, primary_key=True),
    sa.Column("owner", Id, nullable=False, index=True),
    sa.Column("points", sa.Integer, nullable=False),
    sa.Column("embedder", Id, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

# See register.py.
requests = sa.Table(
    "requests",
    ledger,
    sa.Column("id", Id, primary_key=True),
    sa.Column("entry", sa.BigInteger, nullable=False),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("subject", Id, index=True),
    sa.Column("type", sa.String(32), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("closed_at", sa.Double),
    sa.Column("block", Hash),
    sa.Column("details", sa.LargeBinary),
    sa.Column("receipt", sa.Text),
    sa.Column("lookup", Hash, index=True),
    sa.Column("closed_by_erasure", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("requests_by_tenant", "tenant", "entry"),
)

value_erasures = sa.Table(
    "value_erasures",
    ledger,
    sa.Column("request", Id, primary_key=True),
    sa.Column("subject", Id, primary_key=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("entry", sa.BigInteger, nullable=False),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("names", sa.JSON, nullable=False),
    sa.Column("spellings", sa.Integer, nullable=False),
    sa.Column("memories", sa.Integer, nullable=False),
    sa.Index("value_erasures_by_state", "state", "entry"),
)

holds = sa.Table(
    "holds",
    ledger,
    sa.Column("id", Id, primary_key=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("subject", Id, nullable=False, index=True),
    sa.Column("entry", sa.BigInteger, nullable=False),
)

# See blocklist.py.
blocks = sa.Table("blocks", ledger, sa.Column("hash", Hash, primary_key=True))

purges = sa.Table(
    "purges",
    ledger,
    sa.Column("owner", Id, primary_key=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("entry", sa.BigInteger, nullable=False),
    sa.Column("removed", sa.JSON(none_as_null=True)),
)

actors = sa.Table(
    "actors",
    ledger,
    sa.Column("id", Id, primary_key=True),
    sa.Column("lookup", Hash, nullable=False, unique=True),
    sa.Column("name", sa.LargeBinary, nullable=False),
)

api_keys = sa.Table(
    "api_keys",
    ledger,
    sa.Column("id", Id, primary_key=True),
    sa.Column("hash", Hash, nullable=False, unique=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("subject", Id, index=True),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("entry", sa.BigInteger, nullable=False),
    sa.Column("rights", sa.LargeBinary, nullable=False),
)

# The journal's lines, committed with what they record and then copied to its file.
choices = sa.Table(
    "choices",
    ledger,
    sa.Column("epoch", Id, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("line", sa.Text, nullable=False),
)

# See properties.py.
marks = sa.Table(
    "marks",
    ledger,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)

keys = sa.MetaData()

secrets = sa.Table(
    "secrets",
    keys,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("wrapped", sa.LargeBinary, nullable=False),
)

tenants = sa.Table(
    "tenants",
    keys,
    sa.Column("id", Id, primary_key=True),
    sa.Column("lookup", Hash, nullable=False, unique=True),
    sa.Column("wrapped", sa.LargeBinary, nullable=False),
    sa.Column("name", sa.LargeBinary, nullable=False),
)

subjects = sa.Table(
    "subjects",
    keys,
    sa.Column("id", Id, primary_key=True),
    sa.Column("tenant", Id, nullable=False),
    sa.Column("lookup", Hash, nullable=False, unique=True),
    sa.Column("wrapped", sa.LargeBinary, nullable=False),
    sa.Column("counters", sa.LargeBinary),
    sa.Column("swept", sa.Boolean, nullable=False, index=True),
    sa.Column("user_id", sa.LargeBinary),
    sa.Column("searchable", sa.Boolean, index=True),
    sa.Column("former_lookup", Hash, index=True),
)

vault = sa.Table(
    "vault",
    keys,
    sa.Column("subject", Id, primary_key=True),
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Column("origins", sa.JSON(none_as_null=True)),
)

value_index = sa.Table(
    "value_index",
    keys,
    sa.Column("hash", Id, primary_key=True),
    sa.Column("subject", Id, primary_key=True),
    sa.Column("value", sa.Integer, primary_key=True, autoincrement=False),
    sa.Index("value_index_by_subject", "subject", "value"),
    sqlite_with_rowid=False,
)

# The last two are for server mode, where processes share no file and no memory.
journal = sa.Table(
    "journal",
    keys,
    sa.Column("epoch", Id, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("line", sa.Text, nullable=False),
)

limits = sa.Table(
    "limits",
    keys,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("numbers", sa.JSON, nullable=False),
)
