"""Count what a table's retention periods would do to the memories that are stored."""

from collections import Counter
from datetime import datetime

from twincore.operations.memory import retention
from twincore.schemas.kinds import DAY, FactBody, MaskingBody
from twincore.schemas.rules import StoredImpact
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, holds, statuses
from twincore_routing import Table


def periods(table: Table) -> dict[str, int]:
    return {rule.id: days for rule in table.rules if (days := rule.outcome.retention_days)}


def count(store: Store, table: Table, now: datetime) -> StoredImpact:
    """It opens every live memory and record once, a page at a time."""
    days, known = periods(table), {rule.id for rule in table.rules}
    counts, after, seconds = Counter[str](), "", now.timestamp()
    while True:
        with store.ledger.snapshot() as connection:
            if not (rows := catalogue.live_after(connection, after, retention.STEP)):
                return StoredImpact(counted_at=now, **counts)
            after = rows[-1].id
            entries = store.chain.entries(connection, [row.entry for row in rows])
            rules = {entry.header.memory: entry.header.rule for entry in entries}
            for record in retention.opened(store, connection, rows):
                body, rule, subject = record.body, rules[record.id], record.owner.subject
                # What was derived goes with its source, and what was only masked is no memory.
                is_derived = isinstance(body, FactBody) and body.extracted
                if is_derived or isinstance(body, MaskingBody) or record.row.has_lapsed(seconds):
                    continue
                counts["unreached"] += rule not in known
                if rule not in days:
                    continue
                end = datetime.fromisoformat(body.created_at).timestamp() + days[rule] * DAY
                if body.expiry is not None and body.expiry <= end:
                    continue
                counts["shortened"] += 1
                if end <= seconds:
                    is_held = holds.of_subject(connection, subject)
                    is_kept = is_held or statuses.read(connection, subject).restricted
                    counts["held" if is_kept else "at_once"] += 1
