"""Whose memory a request is about, and whether the caller may touch it."""

from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.memory import screening
from twincore.schemas.agent_checkpoints import NewCheckpoints
from twincore.schemas.facts import UserWrite
from twincore.schemas.memories import Read
from twincore.storage.caller import Caller, forbid
from twincore.storage.owner import Owner
from twincore.storage.records import Stale


def concerns_user(caller: Caller, user_id: str | None) -> bool:
    """A bound key speaks for its user even when it names none."""
    return user_id is not None or caller.subject is not None


def require_user(caller: Caller, user_id: str | None) -> None:
    if not concerns_user(caller, user_id):
        raise Invalid("user_id: is needed, unless the key is bound to a user")


def find_owner(service: Service, caller: Caller, user_id: str | None) -> Owner | None:
    """The subject, or with no user the tenant. None is a user that has no data."""
    keys = service.store.keys
    if user_id is None:
        if (owner := keys.owner(caller.tenant, caller.subject)) is None:
            raise Stale
        return owner
    subject = caller.users.get(user_id) or keys.find_subject(caller.tenant, user_id)
    require_within(caller, subject)
    return subject


def require_within(caller: Caller, owner: Owner | None) -> None:
    if caller.subject not in (None, owner and owner.id) or (
        owner and owner.tenant != caller.tenant
    ):
        raise forbid("This key is bound to another user.", "other_user", owner, strike=True)


def writer(service: Service, caller: Caller, user_id: str | None) -> Owner:
    """The owner of a write. Its user was given a subject when it arrived."""
    require_writer(caller, user=concerns_user(caller, user_id))
    owner = find_owner(service, caller, user_id)
    assert owner is not None, "the route is not marked as one that stores"
    return owner


def record_writer(service: Service, caller: Caller, request: UserWrite | NewCheckpoints) -> Owner:
    """The same for a record. Labels are checked now, since an edit may first log a read."""
    require_user(caller, request.user_id)
    owner = writer(service, caller, request.user_id)
    screening.check_labels(service.rules, request)
    return owner


def require_writer(caller: Caller, *, user: bool, officers: bool = False) -> None:
    if user and not (caller.has("agent") or (officers and caller.has("officer"))):
        raise forbid("Changing a user's memory needs the agent role.", "role_required")
    if not user and not caller.has("curator"):
        raise forbid(
            "Changing system memory needs the curator role. For a user's memory, give `user_id`.",
            "role_required",
            strike=True,
        )


def reads_users(caller: Caller) -> bool:
    return caller.has("agent") or caller.has("officer")


def require_reader(caller: Caller, read: Read, *, user: bool) -> None:
    if user and not reads_users(caller):
        raise forbid("Reading a user's memory needs the agent role.", "role_required")
    if read.reveal and not caller.reveal:
        raise forbid("This key has no grant to reveal.", "reveal_not_granted", strike=True)
    if read.reveal and read.purpose is None:
        raise Invalid("purpose: is needed to reveal")
