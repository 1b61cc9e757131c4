"""Waking a cold user: their sealed vectors go back into the core."""

import logging
from dataclasses import replace
from functools import partial

from twincore.engine.service import Service
from twincore.errors import Unavailable
from twincore.operations.handlers import handles
from twincore.operations.memory import read
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.facts import UserRead
from twincore.schemas.scopes import Wake, Woken
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.cores.contract import CoreError
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.tables import statuses, tiers
from twincore.storage.tables.tiers import Tier

_log = logging.getLogger(__name__)


@handles(routes.WAKE)
def wake_ahead(service: Service, caller: Caller, asked: Wake) -> Woken:
    """Have a user's memory ready for a recall, as when they open a chat. It shows nothing.

    Raises what `read.begin_user_read` does.
    """
    reading = read.begin_user_read(service, caller, UserRead(**vars(asked)))
    if (visibility := reading.user_visibility) is None:
        return Woken(ready=True)
    has_cold_tier = any(rule.outcome.tiers.cold_after_days for rule in service.rules.table.rules)
    if has_cold_tier and reading.status.tier.state is None:
        service.record(partial(_keep_warm, caller, visibility.owner))
        # They may have gone cold just before that.
        reading = replace(
            reading, status=service.store.ledger.query(statuses.read, visibility.owner.id)
        )
    tier = within(reading, visibility.owner, service.settings.recall_deadline_seconds)
    if tier.state is None:
        service.views.level(visibility.owner)
    return Woken(ready=tier.state is None)


def _keep_warm(caller: Caller, owner: Owner, commit: Commit) -> None:
    """The entry starts their idle time again."""
    commit.status(owner)
    commit.log_header(caller, Action.WAKE, owner.id, None, core="user")


def within(reading: read.Reading, owner: Owner, seconds: float) -> Tier:
    """The user's tier after at most this long. Waking goes on meanwhile, or a job finishes it."""
    service, tier = reading.service, reading.status.tier
    if tier.state is None:
        return tier
    service.store.ledger.change(_begin, owner.id)
    try:
        waking = service.wakings.get(key := (owner.id, tier.entry))
        if waking is None or waking.done():
            waking = service.wakers.submit(finish, service, reading.caller, owner.id)
            service.wakings[key] = waking
        return waking.result(seconds)
    except (CoreError, Unavailable, TimeoutError) as error:
        _log.warning("A user is not yet awake: %s", type(error).__name__)
        return tier


def _begin(connection: Connection, subject: str) -> None:
    if (tier := statuses.read(connection, subject).tier).state in tiers.ASLEEP:
        tiers.put(connection, subject, tier._replace(state="waking"))


def finish(service: Service, caller: Caller, subject: str) -> Tier:
    """Every step can be repeated, also by two processes at once."""
    with service.wake_locks.hold([subject]):
        if (began := service.store.ledger.query(statuses.read, subject).tier).state != "waking":
            return began
        service.index.indexers["user"].level_owner(subject)

        # The entry comes last, so that a core whose watermark has passed it holds the points.
        def conclude(commit: Commit) -> Tier:
            status = statuses.read(commit.connection, subject)
            if status.erased or (status.tier.state, status.tier.entry) != ("waking", began.entry):
                return status.tier
            entry = commit.log_header(caller, Action.WAKE, subject, None, core="user")
            commit.set_tier(subject, warm := Tier(None, entry, due=0))
            tiers.drop_owner(commit.connection, subject)
            return warm

        return service.record(conclude)
