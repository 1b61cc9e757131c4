"""How much is in each tier. Counting reads every row, so a job does it and others read that."""

import time
from collections import Counter
from dataclasses import field

from twincore.engine.service import Service
from twincore.schemas.console import Tiers, TierSize
from twincore.schemas.kinds import moment
from twincore.schemas.stored import Stored
from twincore.storage.tables import catalogue, tiers
from twincore.storage.tables.properties import Property

# Counting takes at most a hundredth of the time, however large the deployment.
_REST = 100


class _Census(Stored):
    time: float | None = None
    seconds: float = 0  # that it took
    size: int = 0  # of the ledger
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # by tenant, and by what


_CENSUS = Property("census", _Census)


def take_if_due(service: Service) -> None:
    store, now = service.store, service.clock().timestamp()
    last, size = store.get(_CENSUS) or _Census(), store.size()
    if size == last.size or (
        last.seconds > 0.1 and 0 <= now - (last.time or 0) < _REST * last.seconds
    ):
        return
    start = time.monotonic()
    with store.ledger.snapshot() as connection:
        users, cold = tiers.count_users(connection), tiers.count_cold(connection)
        memories = catalogue.count_embedded(connection)
    counts = {tenant: Counter[str]() for tenant in (*memories, *(one[0] for one in users))}
    for tenant, is_cold, count in users:
        counts[tenant]["cold users" if is_cold else "warm users"] += count
    for tenant, count in memories.items():
        counts[tenant].update({"cold": cold.get(tenant, 0), "warm": count - cold.get(tenant, 0)})
    plain = {tenant: dict(one) for tenant, one in counts.items()}
    store.set(_CENSUS, _Census(time=now, seconds=time.monotonic() - start, size=size, counts=plain))


def sizes(service: Service, tenant: str | None = None) -> Tiers:
    """Of one tenant, or of all."""
    census, counts = service.store.get(_CENSUS) or _Census(), Counter[str]()
    for whose, own in census.counts.items():
        counts.update(own if tenant in (None, whose) else {})
    hot = {id: view for id, view in service.views.hot().items() if tenant in (None, view.tenant)}
    users = sum(id != view.tenant for id, view in hot.items())
    return Tiers(
        hot=TierSize(users=users, memories=sum(len(view.index) for view in hot.values())),
        warm=TierSize(users=counts["warm users"], memories=counts["warm"]),
        cold=TierSize(users=counts["cold users"], memories=counts["cold"]),
        counted_at=moment(census.time),
    )
