"""Connections to PostgreSQL: their bound, the server's limits and timeouts, and lost ones."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from uuid import uuid4

import pytest
import sqlalchemy as sa
from support.cluster import free_port, wait_until
from support.deployment import Deployment, http, refused

from twincore.settings import Server
from twincore.storage import connections, postgres_driver
from twincore.storage.postgres import Postgres
from twincore_audit._isolation import keep_writers_out

pytestmark = pytest.mark.slow


@pytest.fixture
def role(cluster):
    name = f"role_{uuid4().hex}"
    cluster.postgres.sql(f"CREATE ROLE {name} LOGIN")
    return name


@pytest.fixture
def connect(cluster, role):
    """Each call stands for another process."""
    with ExitStack() as stack:
        yield lambda url=None: stack.enter_context(
            closing(Postgres("ledger", url or cluster.postgres.url(role, "postgres")))
        )


def one(database, query="SELECT 1"):
    return database.query(lambda connection: connection.exec_driver_sql(query).scalar())


def is_held(database, name):
    try:
        with database.locked([name], seconds=0):
            return False
    except connections.Busy:
        return True


@contextmanager
def round_trips(database, tmp_path):
    """Counts the answers that the one pooled connection waits for."""
    with database.read() as connection:
        pgconn = connection.connection.driver_connection.pgconn
    counted = []
    with (tmp_path / "trace").open("w") as trace:
        pgconn.trace(trace.fileno())
        yield counted
        pgconn.untrace()
    counted += [line for line in (tmp_path / "trace").read_text().split() if "ReadyFor" in line]


def test_threads_that_nest_locks_reads_and_writes_share_a_few_connections(cluster, role, connect):
    database, together = connect(), threading.Barrier(40)
    count = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{role}'"
    database.limit_connections(12)

    def work(number):
        together.wait()
        with database.locked([f"edit {number}"] * (number % 2)), database.locked(["owner"]):
            pass
        with database.snapshot(), database.read():
            time.sleep(0.005)
            most = one(database, count)
        with database.locked([f"edit {number}"]), database.write(), database.snapshot():
            return max(most, one(database, count))

    with ThreadPoolExecutor(40) as pool:
        assert max(pool.map(work, range(40))) <= 8


def test_any_number_of_claims_leave_room_for_locks(connect):
    database, other = connect(), connect()
    with ExitStack() as stack:
        assert all(stack.enter_context(database.claims.hold(f"job {n}")) for n in range(20))
        for process in (database, other):
            with process.claims.hold("job 0") as is_ours:
                assert not is_ours
        assert not is_held(database, "purge")
    with other.claims.hold("job 0") as is_ours:
        assert is_ours


def test_a_claim_is_made_again_after_its_connection_was_lost(cluster, role, connect):
    database = connect()
    with database.claims.hold("long"):
        cluster.postgres.sql(
            f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE usename = '{role}'"
        )
        with refused("storage_failed"), database.claims.hold("next"):
            pass
        with database.claims.hold("next") as is_ours:
            assert is_ours


def test_one_cores_work_leaves_a_connection_for_the_others(connect):
    database = connect()

    def takes(stack, core):
        with suppress(connections.Busy):
            stack.enter_context(database._connections.for_locks(0.01, core))
            return True
        return False

    with ExitStack() as stack:
        assert sum(takes(stack, "core system") for _ in range(8)) == 4
        with database.locked(["owner"], shared=["core user"], seconds=5):
            assert not takes(stack, "core user")


def test_an_inner_lock_ends_or_fails_alone(connect):
    database, other = connect(), connect()
    with database.locked(["outer"]):
        with database.locked(["inner"]):
            assert is_held(other, "inner")
        with other.locked(["theirs"]):
            assert is_held(database, "theirs")
        assert (is_held(other, "inner"), is_held(other, "outer")) == (False, True)
    assert not is_held(other, "outer")


def test_locks_and_waits_outlast_the_roles_timeouts(cluster, role, connect):
    limits = "SELECT name FROM pg_settings WHERE name ~ '^(statement|idle.*|transaction)_timeout'"
    for (name,) in cluster.postgres.sql(limits):
        cluster.postgres.sql(f"ALTER ROLE {role} SET {name} = '300ms'")
    holder, waiter, idle = connect(), connect(), connect()
    session = one(idle, "SELECT pg_backend_pid()")

    def wait():
        with waiter.locked(["purge"]):
            pass

    with ThreadPoolExecutor(1) as pool:
        with holder.locked(["purge"]):
            waiting = pool.submit(wait)
            time.sleep(0.7)
            assert not waiting.done()
        waiting.result()
    assert one(idle, "SELECT pg_backend_pid()") == session


def test_a_connection_that_died_in_the_pool_is_replaced(cluster, role, connect):
    database, sessions = connect(), f"FROM pg_stat_activity WHERE usename = '{role}'"
    for use in (database.read, database.write):
        with database.read(), database.read():
            pass
        cluster.postgres.sql(f"SELECT pg_terminate_backend(pid) {sessions}")
        wait_until(lambda: not cluster.postgres.sql(f"SELECT {sessions}"), "the sessions to end")
        with use() as connection:
            assert connection.scalar(sa.select(1)) == 1


def test_a_write_takes_its_lock_in_one_round_trip(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(postgres_driver, "_TRUSTED_IDLE_SECONDS", 600)
    database, other = connect(), connect()
    with round_trips(database, tmp_path) as trips, database.write():
        assert is_held(other, "write")
    assert len(trips) == 2  # with the commit

    with pytest.raises(ZeroDivisionError), database.write() as connection:
        connection.exec_driver_sql("CREATE TEMPORARY TABLE entries ()")
        keep_writers_out(connection)
        raise ZeroDivisionError
    assert one(database, "SELECT to_regclass('entries')") is None

    monkeypatch.setattr("twincore.storage.postgres._WRITE_WAIT_SECONDS", 0.01)
    with other.write(), refused("storage_busy"), database.write():
        pass
    monkeypatch.setattr(postgres_driver, "_TRUSTED_IDLE_SECONDS", 0)
    with round_trips(database, tmp_path) as trips:
        one(database)
    assert len(trips) == 2  # one that has been idle is asked first


def test_a_list_of_hosts_finds_the_one_that_answers(cluster, role, connect):
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{cluster.postgres.port}"
    assert one(connect(f"postgresql://{role}:a,b@{hosts}/postgres?sslmode=disable")) == 1
    url = postgres_driver.parse_url("keys", "postgresql://u@[::1]:1,db2/keys")
    assert url.query == {"host": "::1,db2", "port": "1,", "target_session_attrs": "read-write"}
    assert url.host != postgres_driver.parse_url("keys", "postgresql://u@db3,db4/keys").host
    assert postgres_driver.parse_url("keys", "postgresql://u:a,b/c@db/keys").password == "a,b/c"


def test_a_failure_names_its_cause_and_no_address(cluster, role, connect, monkeypatch):
    for url, cause in {
        f"postgresql://{role}@127.0.0.1:{free_port()}/postgres": "it cannot be reached",
        cluster.postgres.url(role, "absent"): "there is no such database",
        cluster.postgres.url("nobody", "postgres"): "the role may not connect",
    }.items():
        with refused("storage_failed") as caught:
            one(connect(url))
        assert str(caught.value) == f"The ledger database failed: {cause}"
    monkeypatch.setattr(postgres_driver, "LEAST_VERSION", 99)
    with refused("bad_setting") as caught:
        one(connect())
    assert "must be 99 or later" in str(caught.value)


def test_with_no_connection_a_client_is_told_to_return_and_others_wait(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(connections, "_REFUSED_AFTER_SECONDS", 0.05)
    write = {"text": "I am vegetarian", "user_id": "u1"}
    with ExitStack() as stack:
        server = stack.enter_context(cluster.initialised_server())
        server = Server(**vars(server) | {"database_connections": 12})
        site = stack.enter_context(closing(Deployment(tmp_path, cluster=cluster, server=server)))
        key, ledger = site.key("agent"), site.store.ledger
        client = stack.enter_context(http(stack.enter_context(site.serving()), key))
        pool = stack.enter_context(ThreadPoolExecutor(8))

        @contextmanager
        def all_taken():
            taken, done = threading.Barrier(6), threading.Event()

            def hold():
                with ledger.read():
                    taken.wait(60)
                    done.wait(60)

            for _ in range(5):
                pool.submit(hold)
            taken.wait(60)
            try:
                yield
                assert client.get("/readyz").status_code == 200
            finally:
                done.set()

        @contextmanager
        def server_full():
            limit = f"ALTER DATABASE {ledger.url.database} CONNECTION LIMIT"
            cluster.postgres.sql(f"{limit} 0")
            ledger.close()
            try:
                yield
            finally:
                cluster.postgres.sql(f"{limit} -1")

        for shortage in (all_taken, server_full):
            with shortage():
                local = pool.submit(site.memory.remember, **write)
                answer = client.post("/v1/memories", json=write)
                assert (answer.status_code, answer.json()["code"]) == (429, "overloaded")
                assert answer.headers["Retry-After"] and not local.done()
            assert local.result().indexed
        assert len(site.texts("u1")) == 2

        # The server fills up just after a client's write has committed.
        record, filling = site.service.record, ExitStack()

        def record_and_fill(*given):
            done = record(*given)
            filling.enter_context(server_full())
            threading.Timer(0.3, filling.close).start()
            return done

        monkeypatch.setattr(site.service, "record", record_and_fill)
        assert client.post("/v1/memories", json=write).json()["indexed"]
