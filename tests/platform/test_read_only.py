"""What only reads works on read-only files, and what must write says when it cannot."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import closing

import pytest
from anyio import to_thread
from starlette.testclient import TestClient
from support import unprivileged
from support.commands import TWINCORE
from support.deployment import http
from support.unprivileged import read_only

from twincore.interfaces.web.app import create_app
from twincore.operations.admin import doctor, health
from twincore.schemas import routes
from twincore.storage.postgres import Postgres


def contents(*folders):
    return {path: path.read_bytes() for one in folders for path in one.rglob("*") if path.is_file()}


def faults(settings):
    found = {one.check: one.detail for one in doctor.examine(settings) if not one.ok}
    return {check: found[check] for check in ("journal", "writes") if check in found}


def down(site):
    return {name for name, works in health.dependencies(site.service).items() if not works}


@pytest.mark.parametrize("beside", [(), ("-wal",), ("-wal", "-shm")], ids=str)
@pytest.mark.embedded_only("it copies SQLite's files")
@pytest.mark.slow
def test_a_read_only_copy_verifies_whole_and_is_not_changed(site, twincore, beside):
    site.memory.remember("Ring 415-555-0142", user_id="mia")
    size, copy = site.size(), site.folder / "copy"
    if not beside:
        site.close()
    copy.mkdir()
    names = [f"{name}.db{end}" for name in ("ledger", "keys") for end in ("", *beside)]
    # By another process, as closing a database's file here would drop this one's locks.
    subprocess.run(["cp", "twincore.json", *names, copy], cwd=site.settings.data, check=True)
    assert not beside or (copy / "ledger.db-wal").stat().st_size
    before = contents(copy)
    with read_only(copy, site.folder / "keys"):
        arguments = ("audit", "verify", "--data", copy)
        done = unprivileged.run(TWINCORE, *arguments, "--json", env=twincore.env)
        assert done.returncode == 0, done.stdout + done.stderr
        assert json.loads(done.stdout)["entries"] == twincore.json(*arguments)["entries"] == size
    assert contents(copy) == before

    assert twincore.json(*arguments)["entries"] == size
    assert before.items() - contents(copy).items() <= {
        pair for pair in before.items() if pair[0].name.endswith("-shm")
    }


@pytest.mark.embedded_only("it copies SQLite's files")
@pytest.mark.slow
def test_doctor_and_restore_read_what_is_read_only(site, twincore):
    site.memory.remember("I row", user_id="mia")
    site.close()
    copy = shutil.copytree(site.settings.data, site.folder / "copy")
    before = contents(copy)
    with read_only(copy):
        done = unprivileged.run(TWINCORE, "doctor", "--data", copy, "--json", env=twincore.env)
        checks = {one["check"]: one["ok"] for one in json.loads(done.stdout)["checks"]}
        assert [checks[name] for name in ("ledger", "journal", "writes")] == [True, True, False]
        done = unprivileged.run(TWINCORE, "restore", copy, copy, "--replace", env=twincore.env)
        assert done.returncode == 0, done.stderr
    assert contents(copy) == before
    site.start()
    assert site.texts("mia") == ["I row"]


@pytest.mark.slow
def test_files_that_an_erasure_cannot_write_are_reported(twincore, tmp_path):
    command = unprivileged.command(TWINCORE, "serve", "--port", "0", "--json")
    environment = {**os.environ, **twincore.env}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            with http(json.loads(process.stdout.readline())["url"]) as client:
                (journal,) = tmp_path.rglob("*.journal")
                databases = {name: twincore.data / f"{name}.db" for name in ("ledger", "keys")}
                for name, path in {"journal": journal, **databases}.items():
                    with read_only(path):
                        answer = client.get("/readyz")
                    assert (answer.status_code, answer.json()["checks"][name]) == (503, "down")
                    assert client.get("/readyz").json()["status"] == "ready"
            with read_only(journal):
                done = unprivileged.run(TWINCORE, "doctor", env=twincore.env)
            assert done.returncode == 1
            assert "Permission denied" in done.stdout
        finally:
            process.terminate()


@pytest.mark.parametrize("site", ["server"], indirect=True)
def test_tables_that_an_erasure_cannot_write_are_reported(site):
    server = site.settings.server
    for url, owner_url, right, part, check in (
        (server.keys_url, server.keys_owner_url, "INSERT ON journal", "journal", "journal"),
        (server.keys_url, server.keys_owner_url, "DELETE ON subjects", "keys", "writes"),
        (server.ledger_url, server.ledger_owner_url, "INSERT ON entries", "ledger", "writes"),
    ):
        role = Postgres(part, url).url.username
        with closing(Postgres(part, owner_url)) as owner, owner.read() as connection:
            connection.exec_driver_sql(f"REVOKE {right} FROM {role}")
            assert down(site) == {part}
            assert list(faults(site.settings)) == [check]
            connection.exec_driver_sql(f"GRANT {right} TO {role}")
    assert not down(site)
    with site.store.keys.database.read() as connection:  # the pool hands it out next
        connection.exec_driver_sql("SET default_transaction_read_only = on")
    assert down(site) == {"keys", "journal"}


@pytest.mark.both_modes
def test_a_journal_behind_the_ledger_is_reported_until_it_is_level(site, monkeypatch):
    monkeypatch.setattr("twincore.storage.journal._PAUSES_SECONDS", (0,))
    with monkeypatch.context() as patch:
        patch.setattr(site.store.journal, "sync", lambda: None)
        site.call(routes.REVOKE, id=site.call(routes.NEW_KEY, name="bot", roles=["agent"]).id)
    assert down(site) == {"journal"}
    assert "behind the ledger" in faults(site.settings)["journal"]
    site.store.journal.sync()
    assert not down(site)


@pytest.mark.both_modes
def test_probes_wait_for_no_thread_and_no_lock_of_other_work(site):
    async def take_every_thread():
        limiter = to_thread.current_default_thread_limiter()
        limiter.total_tokens = 1
        await limiter.acquire_on_behalf_of(site)

    service, store, statuses = site.service, site.store, []
    assert not down(site)
    with TestClient(create_app(service)) as client:
        client.portal.call(take_every_thread)
        probes = threading.Thread(
            target=lambda: statuses.extend(
                client.get(path).status_code for path in ("/readyz", "/metrics")
            ),
            daemon=True,
        )
        with service.purging, service._loading, store.ledger.write(), store.keys.database.write():
            probes.start()
            probes.join(60)
            client.portal.call(
                lambda: to_thread.current_default_thread_limiter().release_on_behalf_of(site)
            )
            assert statuses == [200, 200]
