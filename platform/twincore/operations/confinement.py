"""What is left of a caller's rights when it calls for an agent."""

from dataclasses import replace
from typing import Any

from twincore.engine.service import Service
from twincore.errors import Forbidden, Invalid, NotFound
from twincore.schemas import routes
from twincore.schemas.agents import Agent
from twincore.schemas.routes import Route
from twincore.storage.caller import Caller
from twincore.storage.tables import statuses


def confine(
    service: Service, caller: Caller, agent: Agent, route: Route[Any, Any], payload: object
) -> Caller:
    """The caller to act as. Raises `Invalid`, `Forbidden` or `NotFound` outside the user's data."""
    if agent.framework:
        return replace(caller, roles=caller.roles - {"officer"})
    if caller.subject is None and agent.user_id is None and route is not routes.RECALL:
        raise Invalid(
            "This connection has no user. Use a key that is bound to one (`twincore keys "
            "create NAME --role agent --user ID`), or send the header Twincore-User.",
            code="no_user",
        )
    # The operator's desktop client is promised that no list of readers keeps it out.
    withheld = {"curator"} if caller.has("operator") else {"curator", "officer"}
    caller = replace(caller, roles=caller.roles - withheld)
    if route is not routes.DELETE:
        names_user = isinstance(payload, dict) and payload.get("user_id") == agent.user_id
        if route is routes.MERGE or not (names_user and "agent" in route.roles):
            raise Forbidden("An agent works only with its own user's memory.", code="other_user")
        if route is routes.DELETE_MANY:
            _require_unrestricted(service, caller, agent.user_id)
    elif agent.user_id is not None:
        # A deletion names no user, so the caller is bound to this one for the call.
        subject = service.store.keys.find_subject(caller.tenant, agent.user_id)
        if subject is None or caller.subject not in (None, subject.id):
            raise NotFound("No memory has this id.")
        # The operator is an officer, whom a restriction would not stop.
        if service.store.ledger.query(statuses.read, subject.id).frozen:
            raise NotFound("No memory has this id.")
        caller = replace(caller, subject=subject.id)
    return caller


def _require_unrestricted(service: Service, caller: Caller, user_id: str | None) -> None:
    subject = service.store.keys.find_subject(caller.tenant, user_id) if user_id else None
    if subject and service.store.ledger.query(statuses.read, subject.id).frozen:
        raise Forbidden("This user's data is restricted.", code="restricted")
