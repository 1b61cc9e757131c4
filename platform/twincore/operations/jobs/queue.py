"""The jobs of server mode, on Celery.

A task is only a job's name. What is owed is in the database, and beat asks again every period, so
a task that is lost, repeated or late changes nothing.
"""

import os
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any

from twincore.engine.service import Service
from twincore.errors import SetupError, Unavailable
from twincore.operations.jobs import after_erasure, compaction, schedule
from twincore.settings import Settings
from twincore.storage.cores.endpoint import holds_certificates
from twincore.storage.postgres import Busy, Postgres
from twincore.storage.server_store import server_of

# A job's name is a task's argument, so it stays as it is from one release to the next.
JOBS = {
    **schedule.JOBS,
    "stragglers": schedule.Job(after_erasure.remove_late_points, 300),
    "compaction": schedule.Job(compaction.compact_if_due, 300),
}
_TASK = "twincore.job"
_QUEUE = "twincore"
_TIMEOUT_SECONDS = 5


def make_app(settings: Settings) -> Any:
    server = server_of(settings)
    url = server.broker_url
    if not (url and url.startswith(("redis://", "rediss://"))):
        raise SetupError(
            "TWINCORE_BROKER_URL must be a redis:// or rediss:// URL.", code="bad_setting"
        )
    try:
        from celery import Celery, signals
    except ImportError:
        raise SetupError(
            "Workers need the `server` extra: pip install '.[server]'", code="missing_extra"
        ) from None
    # With any receiver of this signal, Celery leaves the logging as it finds it.
    signals.setup_logging.connect(lambda **_: None, weak=False, dispatch_uid="twincore")
    app = Celery("twincore", broker=url, set_as_current=False)
    app.conf.update(
        task_default_queue=_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        accept_content=["json"],
        broker_use_ssl=_tls(url, server.broker_ca),
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
        },
        worker_prefetch_multiplier=1,
        worker_redirect_stdouts=False,
        beat_schedule={
            # Without an expiry, tasks would pile up for as long as no worker runs.
            name: {
                "task": _TASK,
                "args": [name],
                "schedule": job.seconds,
                "options": {"expires": max(job.seconds, 60)},
            }
            for name, job in JOBS.items()
        },
    )
    return app


def _tls(url: str, ca_file: Path | None) -> dict[str, object] | None:
    """Given no options, kombu accepts any certificate. Options in the URL replace these."""
    is_secure = url.startswith("rediss://")
    if ca_file and (not is_secure or "ssl_" in url.partition("?")[2]):
        raise SetupError(
            "TWINCORE_BROKER_CA needs a rediss:// URL with no `ssl_` options of its own.",
            code="bad_setting",
        )
    if ca_file and not holds_certificates(ca_file):
        raise SetupError(
            "TWINCORE_BROKER_CA names no file of PEM certificates.", code="bad_setting"
        )
    checks = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    return {**checks, "ssl_ca_certs": ca_file and str(ca_file)} if is_secure else None


def run_job(service: Service, name: str) -> None:
    """Run one job, unless another worker is at it."""
    ledger = service.store.ledger
    assert isinstance(ledger, Postgres)

    def alone(service: Service) -> None:
        with ledger.claims.hold(f"job {name}") as is_ours, suppress(Busy):
            if is_ours:
                service.refresh()
                JOBS[name].run(service)

    if name in JOBS:  # a newer beat may know more jobs
        schedule.run(service, name, schedule.Job(alone, JOBS[name].seconds))


def work(app: Any, service: Service) -> None:
    """Take tasks until SIGTERM. Threads share one copy of the model."""

    def job(name: str) -> None:
        run_job(service, name)

    app.task(job, name=_TASK, shared=False)
    app.Worker(
        hostname=f"twincore-{os.getpid()}@{socket.gethostname()}",
        pool="threads",
        concurrency=len(JOBS),
        without_gossip=True,
        without_mingle=True,
        quiet=True,
    ).start()


def beat(app: Any) -> None:
    """Send tasks until SIGTERM. It keeps no state, and a second beat does no harm."""
    app.Beat(scheduler="celery.beat:Scheduler", quiet=True, redirect_stdouts=False).run()


def broker_answers(settings: Settings) -> bool:
    app = make_app(settings)
    from kombu.exceptions import KombuError
    from redis import RedisError

    try:
        with app.connection_for_write() as connection:
            return bool(connection.ensure_connection(max_retries=0).channel().client.ping())
    except (KombuError, RedisError, OSError):
        return False


def count_workers(settings: Settings) -> int:
    """Raises `Unavailable` if the broker does not answer."""
    app = make_app(settings)
    from kombu.exceptions import KombuError
    from redis import RedisError

    try:
        # Not from the process's pool, whose connections may be older than the broker's last start.
        with app.connection_for_write() as connection:
            return len(app.control.ping(timeout=2, connection=connection))
    except (KombuError, RedisError, OSError):
        raise Unavailable("the broker stopped answering") from None
