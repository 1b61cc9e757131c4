"""Where else a user's values appear, and so what erasing that user would leave."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from twincore.engine.service import Service
from twincore.errors import NotFound, TwincoreError
from twincore.operations.handlers import handles
from twincore.operations.subjects import publications
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import Page
from twincore.schemas.finding import ElsewhereQuestion, SharedValue
from twincore.storage import indexing
from twincore.storage.caller import Caller, forbid
from twincore.storage.owner import Owner
from twincore.storage.store import Store
from twincore.storage.tables import statuses, value_index, vault
from twincore.storage.tables.purges import Left
from twincore_audit import Tampered
from twincore_guard import VaultValue, plain_spelling


@dataclass
class _Shared:
    value: VaultValue
    subjects: set[str] = field(default_factory=set)
    documents: set[str] = field(default_factory=set)


def _fullest(values: Iterable[VaultValue]) -> list[_Shared]:
    """One spelling of each token. Mia Chen's "Mia" would be every other Mia too."""
    living = sorted((one for one in values if not one.is_erased), key=lambda one: len(one.value))
    by_token = {one.token: one for one in living}
    return [_Shared(one) for one in sorted(by_token.values(), key=lambda v: (v.type, v.number))]


def _survey(store: Store, owner: Owner) -> list[_Shared]:
    keys = store.keys
    indexing.catch_up(keys)
    shared = _fullest(keys.database.query(vault.intact, owner).values())
    by_hash = defaultdict[str, list[_Shared]](list)
    for one in shared:
        for hashed in value_index.hashes(
            keys.tenant(owner.tenant), one.value.value, one.value.type
        ):
            by_hash[hashed].append(one)
    own = {owner.id, *store.ledger.query(statuses.merged_into, owner.id)}
    for hashed, subject in keys.database.query(value_index.pairs, by_hash):
        for one in by_hash[hashed] if subject not in own else ():
            one.subjects.add(subject)
    values = [(one.value.value, one.value.type) for one in shared]
    for document, held in publications.keeping(store, owner.tenant, values):
        for position in held:
            shared[position].documents.add(document.memory_id)
    return [one for one in shared if one.subjects or one.documents]


def left_by(store: Store, subject: str | None) -> Left | None:
    """For a receipt. Call it just before the erasure, which nothing here may stop."""
    try:
        if not (subject and (owner := store.keys.subject(subject))):
            return None
        shared = _survey(store, owner)
    except (TwincoreError, Tampered):
        return None
    return Left(
        subjects=len({subject for one in shared for subject in one.subjects}),
        documents=len({document for one in shared for document in one.documents}),
    )


@handles(routes.ELSEWHERE)
def elsewhere(service: Service, caller: Caller, asked: ElsewhereQuestion) -> Page[SharedValue]:
    """Those of a user's values that other users' vaults or published documents also hold.

    Raises `NotFound` for a user with no data, and `Refusal` for a reveal without the grant.
    """
    if asked.reveal and not caller.reveal:
        raise forbid("This key has no grant to reveal.", "reveal_not_granted", strike=True)
    if (owner := service.store.keys.find_subject(caller.tenant, asked.user_id)) is None:
        raise NotFound("No data is stored for this user id.", code="unknown_user")
    shared = _survey(service.store, owner)
    if asked.reveal and shared:
        types = sorted({one.value.type for one in shared})
        body = {"outcome": "served", "purpose": "erasure", "types": types}
        service.record(
            lambda commit: commit.log(caller, Action.ELSEWHERE, body, owner, core="user")
        )
    items = [
        SharedValue(
            token=one.value.token,
            type=one.value.type,
            value=plain_spelling(one.value.type, one.value.value) if asked.reveal else None,
            subjects=len(one.subjects),
            documents=len(one.documents),
        )
        for one in shared
    ]
    return Page[SharedValue](items=items)
