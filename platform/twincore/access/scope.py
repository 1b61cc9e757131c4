"""Whose memory a request is about, and whether the caller may touch it."""

from twincore.access.caller import Caller, forbid
from twincore.errors import Invalid
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.storage.recorder import Stale
from twincore.wire.memories import Read


def concerns_user(caller: Caller, user_id: str | None) -> bool:
    """A bound key speaks for its user even when it names none."""
    return user_id is not None or caller.subject is not None


def find_owner(service: Service, caller: Caller, user_id: str | None) -> Owner | None:
    """The subject, or with no user the tenant. None is a user that has no data."""
    keys = service.store.keys
    if user_id is None:
        owner = keys.owner(caller.tenant, caller.subject)
        if owner is None:
            raise Stale
        return owner
    subject = caller.users.get(user_id) or keys.find_subject(caller.tenant, user_id)
    if caller.subject and (subject is None or subject.id != caller.subject):
        raise forbid("This key is bound to another user.", "other_user", subject, strike=True)
    return subject


def written_owner(service: Service, caller: Caller, user_id: str | None) -> Owner:
    """As `find_owner`, for a write that has been authorized. Its users were enrolled on arrival."""
    owner = find_owner(service, caller, user_id)
    assert owner is not None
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
