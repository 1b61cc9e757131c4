"""What suggests that a request was recorded with a slip, and so will not do what was meant."""

from functools import partial

from twincore.engine.service import Service
from twincore.operations.audit.report import USES
from twincore.operations.subjects import details
from twincore.schemas.stored import Operation
from twincore.schemas.subjects import CHOICES, OPEN, SubjectRequest
from twincore.storage.owner import Owner
from twincore.storage.tables import catalogue, register

UNKNOWN_USER = "Nothing is stored for this user id. Check its spelling: ids are exact."
UNIDENTIFIED = "This request has no user id yet. Search for its address, and give it one."
UNKNOWN_PURPOSE = (
    "No rule and no recent request of an agent names this purpose. Check its spelling."
)
_LATEST = 1000


def known_purposes(service: Service, tenant: str, owner: Owner | None) -> set[str]:
    """Those that the table names, and those of the user's and the tenant's latest requests."""
    store, key_for = service.store, service.store.body_keys()
    known = {purpose for rule in service.rules.table.rules for purpose in rule.when.purposes}
    latest = partial(store.chain.search, log="operation", action=USES, newest_first=True)
    for subject in {None, owner.id if owner else None}:
        for entry in store.ledger.query(latest, tenant=tenant, subject=subject, limit=_LATEST):
            if entry.sealed and (key := key_for(entry.header)):
                known.add(Operation.load(entry.body(key)).purpose or "")
    return known - {""}


def described(service: Service, tenant: str, request: str) -> SubjectRequest:
    """One request, with its warnings."""
    store = service.store
    row = store.ledger.query(register.get, tenant, request)
    told, warnings = details.describe(store, row), []
    is_choice = row.type in CHOICES and row.status == "completed"
    if (row.status in OPEN or is_choice) and (told.user_id or told.contact):
        owner = store.keys.subject(row.subject) if row.subject else None
        owner = store.keys.holder(row.lookup) if row.lookup else owner
        if owner is None or store.ledger.query(catalogue.last_entry, owner.id) < 0:
            warnings.append(UNKNOWN_USER if told.user_id else UNIDENTIFIED)
        if told.purpose and told.purpose not in known_purposes(service, tenant, owner):
            warnings.append(UNKNOWN_PURPOSE)
    return told.model_copy(update={"warnings": warnings})
