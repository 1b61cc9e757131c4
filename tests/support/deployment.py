"""A real deployment in a folder, with a clock that tests move and jobs that they run."""

import copy
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pytest

from twincore import Twincore, TwincoreError
from twincore.clock import system_clock as system_clock
from twincore.interfaces.client.local import Local
from twincore.interfaces.web import server
from twincore.interfaces.web.app import create_app
from twincore.operations import dispatch, keys
from twincore.operations.audit.verify import verify
from twincore.operations.jobs import schedule
from twincore.operations.runtime import Runtime
from twincore.schemas import routes
from twincore.settings import Settings
from twincore.storage import server_store


class Clock:
    def __init__(self):
        self.now = datetime(2025, 1, 31, 12, tzinfo=UTC)
        self.error = timedelta()

    def __call__(self):
        return self.now + self.error

    def uptime(self):
        return self.now.timestamp() - 1e9

    def advance(self, **amount):
        self.now += timedelta(**amount)

    def set_wrong(self, **amount):
        """No time passes. With no amount, the clock is right again."""
        self.error = timedelta(**amount)


class Deployment:
    tenant = None

    def __init__(self, folder, clock=None, recognizers=(), cluster=None, **settings):
        self.folder, self.cluster = folder, cluster
        self.clock = clock or Clock()
        self.settings = Settings(folder / "data", folder / "keys" / "master.key", **settings)
        self.recognizers = recognizers
        if self.settings.server and not cluster:
            server_store.initialise(self.settings)
        self.start()

    def start(self):
        self.runtime = Runtime(self.settings, clock=self.clock, recognizers=self.recognizers)
        self.service = self.runtime.service
        self.store = self.service.store
        self.memory = Twincore(Local(self.runtime))

    def close(self):
        self.runtime.close()

    def restart(self):
        self.close()
        self.start()

    def new_tenant(self):
        """An empty tenant of this deployment, which costs far less than another deployment."""
        other = copy.copy(self)
        other.tenant = uuid4().hex
        self.store.keys.add_tenant(other.tenant)
        other.memory = Twincore(Local(self.runtime, other.tenant))
        return other

    def call(self, route, key=None, /, **fields):
        """As the operator, or as `key`."""
        caller = keys.authenticate(self.service, key) if key else self.service.operator(self.tenant)
        return dispatch.call(self.service, caller, route, fields)

    def key(self, *roles, name=None, **rights):
        return self.call(routes.NEW_KEY, name=name or roles[0], roles=list(roles), **rights).key

    def as_key(self, key):
        return Twincore(Local(self.runtime, key=key))

    def agent(self, *roles, **rights):
        return self.as_key(self.key("agent", *roles, **rights))

    def request(self, type, user_id, **fields):
        return self.call(routes.NEW_REQUEST, type=type, user_id=user_id, **fields)

    def activate(self, table):
        proposal = self.call(routes.PROPOSE, table=table, reason="a test")
        self.call(routes.APPROVE, self.key("reviewer"), id=proposal.id)
        return self.call(routes.ACTIVATE, id=proposal.id)

    def run_jobs(self):
        for job in schedule.JOBS.values():
            job.run(self.service)

    def texts(self, user_id=None, **options):
        return [memory.text for memory in self.memory.list(user_id=user_id, limit=1000, **options)]

    def actions(self, **filters):
        found = self.memory.trail(log="operation", limit=1000, **filters)
        return [entry.action for entry in found]

    def size(self):
        with self.store.ledger.read() as connection:
            return self.store.chain.head(connection).size

    def assert_sound(self):
        verify(self.store)
        assert self.call(routes.FSCK).faults == []

    def sql(self, statement, *parameters, database="ledger"):
        """Behind the service's back."""
        if self.settings.server:
            return self._postgres_sql(statement, parameters, database)
        with (
            closing(sqlite3.connect(self.settings.data / f"{database}.db")) as connection,
            connection,
        ):
            return connection.execute(statement, parameters).fetchall()

    def _postgres_sql(self, statement, parameters, database):
        import psycopg

        url = getattr(self.settings.server, f"{database}_owner_url")
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement.replace("%", "%%").replace("?", "%s"), parameters)
            return cursor.fetchall() if cursor.description else []

    def allow_updates(self, table):
        """Drop the trigger that keeps a table of the ledger append-only."""
        name = f"{table}_append_only ON {table}" if self.settings.server else f"{table}_no_update"
        self.sql(f"DROP TRIGGER {name}")

    @contextmanager
    def serving(self):
        """The API on a loopback port. Gives its URL."""
        with server.listen("127.0.0.1", 0) as listener:
            url = server.url_of(listener)
            with server.in_background(create_app(self.service), listener):
                yield url


@contextmanager
def deployed(cluster, folder, *arguments, **options):
    """A new deployment: in server mode on a cluster, and embedded with None."""
    with (
        cluster.initialised_server() if cluster else nullcontext() as server,
        closing(Deployment(folder, *arguments, cluster=cluster, server=server, **options)) as site,
    ):
        yield site


def http(url, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)


@contextmanager
def refused(code):
    with pytest.raises(TwincoreError) as caught:
        yield caught
    assert caught.value.code == code, str(caught.value)
