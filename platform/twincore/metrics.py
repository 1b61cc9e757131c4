"""Prometheus metrics. Labels are fixed names, never anything that a caller sent."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from twincore.errors import TwincoreError

REGISTRY = CollectorRegistry()

_REQUESTS = Counter(
    "twincore_requests", "Requests, by outcome", ["operation", "outcome"], registry=REGISTRY
)
_SECONDS = Histogram(
    "twincore_request_seconds", "Time a request took", ["operation"], registry=REGISTRY
)
STAGE = Histogram(
    "twincore_stage_seconds",
    "Time in each stage: guard, embed, ledger, index and search",
    ["stage"],
    buckets=(0.001, 0.0025, *Histogram.DEFAULT_BUCKETS),
    registry=REGISTRY,
)
_FINDINGS = Counter("twincore_findings", "Values masked in writes", ["type"], registry=REGISTRY)
INDEX_LAG = Gauge(
    "twincore_index_lag", "Committed changes that a core lacks", ["core"], registry=REGISTRY
)
TIER_USERS = Gauge("twincore_tier_users", "Users in each tier", ["tier"], registry=REGISTRY)
TIER_MEMORIES = Gauge(
    "twincore_tier_memories", "Memories in each tier", ["tier"], registry=REGISTRY
)
OVERDUE = Gauge("twincore_overdue_requests", "Open requests past their date", registry=REGISTRY)


@contextmanager
def request(operation: str) -> Iterator[None]:
    start, outcome = time.perf_counter(), "error"
    try:
        yield
        outcome = "ok"
    except TwincoreError as error:
        outcome = error.code
        raise
    finally:
        _REQUESTS.labels(operation, outcome).inc()
        _SECONDS.labels(operation).observe(time.perf_counter() - start)


def count_findings(types: Iterable[str]) -> None:
    for name in types:
        _FINDINGS.labels(name).inc()
