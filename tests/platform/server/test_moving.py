"""Setting up, migrating, backing up and restoring in server mode."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support.cluster import environment
from support.deployment import Deployment, refused

from twincore.engine.service import system_clock
from twincore.operations import migrate
from twincore.operations.admin import server_restore
from twincore.operations.admin.recovery import Overrides
from twincore.operations.audit.verify import verify
from twincore.operations.runtime import Runtime
from twincore.schemas import routes
from twincore.storage import server_store
from twincore_audit import Tampered

pytestmark = pytest.mark.slow

MIA = "I'm Mia Chen, vegetarian, on 415-555-0142"


def test_each_mistake_in_the_settings_is_named(cluster, twincore):
    settings = environment(cluster.new_server())
    ledger = settings["TWINCORE_LEDGER_URL"]

    def complaint(*command, **changes):
        return twincore(*command, exits=2, **{**settings, **changes}).stderr

    assert "TWINCORE_KEYS_URL" in complaint("fsck", TWINCORE_KEYS_URL="")
    assert "a database each" in complaint("init", TWINCORE_KEYS_URL=ledger)
    assert "another role" in complaint("init", TWINCORE_LEDGER_OWNER_URL=ledger)
    assert "twincore init" in complaint("fsck")
    assert "TWINCORE_BROKER_URL" in complaint("worker", TWINCORE_BROKER_URL="")
    assert "hunter2" not in complaint("fsck", TWINCORE_LEDGER_URL="postgres//app:hunter2@db")
    for _ in range(2):
        twincore("init", **settings)
    assert "no Twincore data" in complaint("erase", "u1")


def test_migrate_keeps_the_ids_the_chain_and_the_choices(cluster, tmp_path, monkeypatch):
    with closing(Deployment(tmp_path, system_clock)) as site:
        kept = site.memory.remember(MIA, user_id="mia")
        site.memory.remember("The canteen opens at noon")
        site.memory.remember("to be erased", user_id="gone")
        site.memory.erase("gone", block=True)
        site.memory.remember("Priya Nair hit my car", user_id="visitor")
        site.memory.merge("visitor", "ben")
        hold = site.memory.place_hold("ben", "A claim")
        site.memory.erase_value("Priya Nair", [hold.subject])
        key, checkpoint = site.key("agent"), site.call(routes.LEDGER_CHECKPOINT)
    settings = replace(site.settings, server=cluster.new_server())
    server_store.initialise(settings)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        copy_rows = migrate.copying.copy_rows

        def cut_short(name, *arguments, **options):
            copy_rows(name, *arguments, **options)
            if name == "ledger":
                raise KeyboardInterrupt

        patch.setattr(migrate.copying, "copy_rows", cut_short)
        migrate.migrate(settings)
    with refused("data_damaged"):
        Runtime(settings)
    migrate.migrate(settings)

    with refused("moved_to_server"):
        Runtime(site.settings)
    with closing(Deployment(tmp_path, site.clock, server=settings.server)) as moved:
        verify(moved.store, [checkpoint])
        assert moved.as_key(key).recall("diet", user_id="mia")[0].id == kept.id
        assert moved.memory.get(kept.id, reveal=True, purpose="test").text == MIA
        assert moved.memory.recall("canteen")
        with refused("user_blocked"):
            moved.memory.remember("back", user_id="gone")
        for value in ("Priya Nair", "visitor"):
            assert [one.user_id for one in moved.memory.search_subjects(value)] == ["ben"]
        moved.memory.release_hold(hold.id)
        assert moved.texts("ben", reveal=True, purpose="test") == ["<PERSON_1> hit my car"]
        moved.assert_sound()


@pytest.mark.parametrize("tool", ["twincore", "postgres"])
def test_an_old_ledger_revives_nobody(cluster, tmp_path, tool):
    folders = (tmp_path / "backup", tmp_path / "backup-keys")
    server = cluster.new_server()
    with closing(Deployment(tmp_path, server=server)) as site:
        for user in ("stays", "leaves"):
            site.memory.remember(MIA, user_id=user)
        site.call(routes.BACKUP, data=str(folders[0]), keys=str(folders[1]))
    older = replace(server, **cluster.new_database("ledger"))
    if tool == "postgres":
        names = [one.ledger_url.rpartition("/")[2] for one in (older, server)]
        cluster.postgres.sql(
            f"DROP DATABASE {names[0]}", "CREATE DATABASE {} TEMPLATE {} OWNER owner".format(*names)
        )
    with closing(Deployment(tmp_path, site.clock, server=server)) as site:
        site.memory.erase("leaves")

    settings = replace(site.settings, server=older)
    server_store.initialise(settings)
    with refused("older_than_journal" if tool == "postgres" else "data_damaged"):
        Runtime(settings)
    if tool == "twincore":
        keys = server.keys_url.rpartition("/")[2]
        live = cluster.postgres.sql("SELECT * FROM subjects", database=keys)
        damaged = shutil.copytree(folders[0], tmp_path / "damaged")
        with closing(sqlite3.connect(damaged / "ledger.db")) as connection, connection:
            connection.execute("DELETE FROM bodies WHERE idx = 2")
        with pytest.raises(Tampered):
            server_restore.restore(settings, (damaged, folders[1]), Overrides(True))
        assert cluster.postgres.sql("SELECT * FROM subjects", database=keys) == live
    backup = folders if tool == "twincore" else None
    restored = server_restore.restore(settings, backup, Overrides(True), clock=site.clock)
    assert restored.choices_applied == 1
    with closing(Deployment(tmp_path, site.clock, server=older)) as site:
        assert site.memory.recall("diet", user_id="stays")
        assert site.texts("leaves") == []
        site.assert_sound()
