"""Throwaway PostgreSQL, Redis and core servers on loopback, which a test can kill and restart."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
from support.core_servers import MilvusServer, QdrantStandIn

from twincore.settings import Server, Settings
from twincore.storage import server_store


def find_program(name):
    """On the PATH, or where Debian keeps PostgreSQL's."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(debian[-1]) if debian else shutil.which(name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Process:
    """A program in a process group of its own, with its output in a file."""

    def __init__(self, command, log, ready=lambda: True, **options):
        self.command, self.log, self.ready, self.options = command, log, ready, options
        self.process = None

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **self.options,
            )
        return self

    def wait(self):
        def is_up():
            assert self.process.poll() is None, self.log.read_text()[-3000:]
            return self.ready()

        wait_until(is_up, self.log.stem)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class PostgresServer(Process):
    def __init__(self, log, max_connections=300):
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="twincore-pg-")), free_port()
        options = {"cwd": self.folder}
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            options["user"] = "nobody"
        self.data = self.folder / "data"
        initdb = [find_program("initdb"), "-U", "admin", "-E", "UTF8", "--no-sync", "-A", "trust"]
        subprocess.run([*initdb, self.data], check=True, capture_output=True, **options)
        command = [find_program("postgres"), "-D", self.data, "-p", self.port]
        command += ["-h", "127.0.0.1", "-k", "", "-c", f"max_connections={max_connections}"]
        super().__init__(command, log, self._answers, **options)

    def url(self, role, database):
        return f"postgresql://{role}@127.0.0.1:{self.port}/{database}"

    def sql(self, *statements, database="postgres", role="admin"):
        with psycopg.connect(self.url(role, database), autocommit=True) as connection:
            cursors = [connection.execute(statement) for statement in statements]
            return cursors[-1].fetchall() if cursors[-1].description else None

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def kill(self):
        """Its immediate shutdown: every process quits at once, and the next start recovers."""
        self.stop(signal.SIGQUIT)


class Cluster:
    def __init__(self, folder, max_connections=300):
        self.folder, self.max_connections = folder, max_connections
        self._templates = None
        self.stack = ExitStack()

    def __enter__(self):
        with ExitStack() as stack:
            self.postgres = PostgresServer(self.folder / "postgres.log", self.max_connections)
            stack.callback(shutil.rmtree, self.postgres.folder)
            stack.callback(self.postgres.start().stop, signal.SIGINT)
            port = free_port()
            self.broker_url = f"redis://127.0.0.1:{port}/0"
            redis = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
            self.redis = Process(redis, self.folder / "redis.log", lambda: listens(port))
            stack.callback(self.redis.start().stop)
            self.qdrant = stack.enter_context(QdrantStandIn(self.folder / "qdrant"))
            self.milvus = stack.enter_context(MilvusServer(self.folder / "milvus"))
            self.redis.wait()
            self.postgres.wait().sql("CREATE ROLE owner LOGIN", "CREATE ROLE app LOGIN")
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def new_database(self, kind, template="template1"):
        """The application's URL and the owner's, as `Server` names them."""
        name = f"{kind}_{secrets.token_hex(4)}"
        self.postgres.sql(f"CREATE DATABASE {name} OWNER owner TEMPLATE {template}")
        urls = {"url": "app", "owner_url": "owner"}
        return {f"{kind}_{field}": self.postgres.url(role, name) for field, role in urls.items()}

    def new_server(self, ledger="template1", keys="template1"):
        """Settings for a deployment of its own, with no tables unless the templates have them."""
        return Server(
            **self.new_database("ledger", ledger),
            **self.new_database("keys", keys),
            qdrant_url=os.environ.get("TWINCORE_TEST_QDRANT_URL") or self.qdrant.url,
            qdrant_key=os.environ.get("TWINCORE_TEST_QDRANT_KEY"),
            milvus_url=self.milvus.url,
            broker_url=self.broker_url,
            core_timeout_seconds=60,
        )

    @contextmanager
    def initialised_server(self):
        """As after `twincore init`, which runs once. The databases are dropped at the end."""
        if not self._templates:
            first = self.new_server()
            server_store.initialise(Settings(self.folder, self.folder / "unused", server=first))
            self._templates = database_names(first)
        server = self.new_server(**self._templates)
        try:
            yield server
        finally:
            names = database_names(server).values()
            self.postgres.sql(*(f"DROP DATABASE {name} WITH (FORCE)" for name in names))

    def folders_of(self, server):
        """Where the servers have put a deployment's rows, and then its points."""
        self.postgres.sql("CHECKPOINT")
        ids = dict(self.postgres.sql("SELECT datname, oid::text FROM pg_database"))
        rows = [self.postgres.data / "base" / ids[name] for name in database_names(server).values()]
        return rows, [self.qdrant.directory, self.milvus.directory]


def database_names(server):
    urls = {"ledger": server.ledger_url, "keys": server.keys_url}
    return {kind: url.rpartition("/")[2] for kind, url in urls.items()}


def environment(server):
    return {f"TWINCORE_{name.upper()}": str(value) for name, value in vars(server).items() if value}
