"""Who is signed in. A session is a row in the ledger database, so every process sees it end.

The cookie is a random token. The row holds the API key, or the name and groups from single
sign-on. They are sealed under a key that follows from the token, so neither a copy of the database
nor a cookie that was signed out gives them up.
"""

import secrets
from base64 import b64decode, b64encode
from dataclasses import dataclass, field

from twincore.engine.service import Service
from twincore.errors import Forbidden, Unauthorized
from twincore.operations import keys, people
from twincore.schemas.routes import CONSOLE_ROLES
from twincore.schemas.stored import Stored
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner
from twincore.storage.tables import properties
from twincore.storage.tables.properties import Property
from twincore_audit import Tampered

SECONDS = 8 * 3600
_MOST_PER_KEY = 20
_PREFIX = "console.session."


@dataclass(frozen=True)
class Session:
    caller: Caller
    token: str = field(repr=False)


class _Kept(Stored):
    key: str | None
    ends: int
    sealed: str


def new_token() -> str:
    return secrets.token_hex(32)


def csrf_of(service: Service, token: str) -> str:
    return service.store.keys.deployment.hash("console form", token)


def _property(service: Service, token: str) -> Property[_Kept]:
    hashed = service.store.keys.deployment.hash("console session", token)
    return Property(_PREFIX + hashed[:40], _Kept)


def _sealer(service: Service, token: str) -> Owner:
    # A restore starts a new origin, so it cannot bring back a session that had ended.
    secret = service.store.keys.deployment.hash("console seal", service.store.origin, token)
    return Owner("", "", bytes.fromhex(secret))


def begin(service: Service, secret: str) -> Session:
    """Raises `Unauthorized` for a bad key, and `Forbidden` for one that may not sign in."""
    caller = keys.authenticate(service, secret)
    if caller.roles.isdisjoint(CONSOLE_ROLES):
        raise Forbidden("The console is for officers, reviewers, auditors and admins.")
    return _begin(service, caller, secret)


def begin_as(service: Service, person: people.Identity) -> Session:
    """Raises `Forbidden` unless their groups have roles."""
    caller = people.sign_in(service, person)
    return _begin(service, caller, {"name": person.name, "groups": list(person.groups)})


def _begin(service: Service, caller: Caller, credential: object) -> Session:
    holder = caller.key or caller.actor
    token, now = new_token(), service.clock().timestamp()
    ends = int(now) + SECONDS
    sealed = b64encode(_sealer(service, token).seal(credential, f"until {ends}")).decode()
    with service.store.ledger.write() as connection:
        others = properties.named(connection, _PREFIX, _Kept)
        mine = [name for name, other in others.items() if other.key == holder]
        mine.sort(key=lambda name: others[name].ends, reverse=True)
        for name, other in others.items():
            if other.ends <= now or name in mine[_MOST_PER_KEY - 1 :]:
                name.set(connection, None)
        _property(service, token).set(connection, _Kept(key=holder, ends=ends, sealed=sealed))
    return Session(caller, token)


def resume(service: Service, token: str) -> Session | None:
    """The session, if it has not ended and its key or its groups are still good."""
    kept = service.store.get(_property(service, token))
    if kept is None or kept.ends <= service.clock().timestamp():
        return None
    try:
        held = _sealer(service, token).open(b64decode(kept.sealed), f"until {kept.ends}")
        if isinstance(held, str):
            return Session(keys.authenticate(service, held), token)
        return Session(people.caller_of(service, **held), token)
    except (Tampered, Unauthorized, Forbidden):
        end(service, token)
        return None


def end(service: Service, token: str) -> None:
    if service.store.get(name := _property(service, token)):
        service.store.set(name, None)
