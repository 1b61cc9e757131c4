"""Starting, backup and restore, rotation, checkpoints and fsck."""

import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.deployment import refused
from support.store_files import files_with

import twincore_audit
from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.audit.verify import verify
from twincore.operations.runtime import Runtime
from twincore.schemas import routes
from twincore.storage.cores.contract import Point
from twincore.storage.tables import schema


def back_up(site):
    folders = site.folder / "backup-data", site.folder / "backup-keys"
    site.call(routes.BACKUP, data=str(folders[0]), keys=str(folders[1]))
    return folders


def restore_over(site, folders, **options):
    site.close()
    done = restore(site.settings, *folders, Overrides(True, **options), clock=site.clock)
    site.start()
    return done


def test_the_migrations_make_the_tables_that_the_code_uses(site):
    for database, described in (
        (site.store.ledger, [schema.ledger, twincore_audit.metadata]),
        (site.store.keys.database, schema.keys),
    ):
        with database.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), described) == []
            assert connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


@pytest.mark.embedded_only("it needs the data directory's lock")
def test_each_reason_not_to_start_is_named(site):
    with refused("directory_in_use"):
        Runtime(site.settings)
    site.close()
    key_file = site.settings.master_key_file
    key = key_file.read_text()
    assert key_file.stat().st_mode & 0o777 == 0o600
    key_file.unlink()
    with refused("master_key_missing"):
        site.start()
    key_file.write_text("ab" * 32)
    with refused("master_key_wrong"):
        site.start()
    with refused("inside_data_directory"):
        Runtime(replace(site.settings, master_key_file=site.settings.data / "master.key"))
    key_file.write_text(key)
    site.sql("UPDATE alembic_version SET version_num='9999'")
    with refused("newer_format"):
        site.start()


@pytest.mark.embedded_only("it restores a data directory")
def test_an_old_backup_undoes_no_choice(site):
    users = ("erased", "blocked", "restricted", "withdrew", "held", "released", "kept")
    for user in users:
        site.memory.remember("I row, on 415-555-0142", user_id=user, purpose="ads")
    deleted = site.memory.remember("A slip", user_id="kept")
    key = site.call(routes.NEW_KEY, name="bot", roles=["agent"])
    lifted = site.call(routes.HOLD, user_id="released", reason="A claim")
    ((wrapped,), *_) = site.sql("SELECT wrapped FROM subjects ORDER BY rowid", database="keys")
    folders = back_up(site)
    assert [sorted(p.name for p in f.glob("*.db")) for f in folders] == [["ledger.db"], ["keys.db"]]

    receipt = site.memory.erase("erased")
    site.memory.erase("blocked", block=True)
    site.request("restriction", "restricted")
    site.request("withdrawal", "withdrew", purpose="ads")
    hold = site.call(routes.HOLD, user_id="held", reason="A claim")
    site.memory.erase("held")
    site.call(routes.RELEASE, id=lifted.id)
    site.memory.delete(deleted.id)
    site.call(routes.REVOKE, id=key.id)
    site.run_jobs()
    published, origin = site.call(routes.LEDGER_CHECKPOINT), site.store.origin
    site.call(routes.PUBLISH)

    restore_over(site, folders)
    agent = site.agent()
    recalled = {user: len(agent.recall("row", user_id=user)) for user in users}
    assert recalled == {**dict.fromkeys(users, 0), "released": 1, "kept": 1}
    assert site.texts("kept", reveal=True, purpose="test") == ["I row, on 415-555-0142"]
    assert site.call(routes.REQUEST, id=receipt.request).status == "completed"
    assert not files_with(site.settings.data, wrapped)
    with refused("user_blocked"):
        agent.remember("Back", user_id="blocked")
    with refused("key_revoked"):
        site.as_key(key.key).list()
    assert site.memory.erase("released").status == "completed"
    site.call(routes.RELEASE, id=hold.id)
    assert site.memory.export("held") is None
    (entry,) = site.memory.trail(action="restore")
    assert (entry.body["last_published"], entry.body["origin"]) == (published, origin)
    assert site.store.origin != origin
    site.assert_sound()

    restore_over(site, folders)  # choices made since the first restore count too
    assert site.memory.export("released") is None
    site.assert_sound()


@pytest.mark.parametrize("damage", ["lost", "edited", "line dropped"])
@pytest.mark.embedded_only("it restores a data directory")
def test_a_restore_without_a_sound_journal_needs_the_override(site, damage):
    site.memory.remember_many({"text": "I row", "user_id": user} for user in ("mia", "omar"))
    folders = back_up(site)
    site.memory.erase("mia")
    site.memory.erase("omar")
    site.close()
    (journal,) = site.store.journal.folder.glob("*.journal")
    if damage == "lost":
        journal.unlink()
    else:
        text = journal.read_text()
        journal.write_text(
            text.replace("erased", "held") if damage == "edited" else text.split("\n", 1)[1]
        )
    with refused("journal_damaged"):
        restore_over(site, folders)
    assert not restore_over(site, folders, without_journal=True).journal_applied
    assert site.texts("mia") == ["I row"]


@pytest.mark.embedded_only("it restores a data directory")
def test_a_restore_repeats_an_erasure_whose_request_had_no_user_in_the_backup(site, memory):
    memory.remember("I row", user_id="mia")
    asked = memory.create_request("erasure", contact="m@example.com", reference="DSR-7")
    folders = back_up(site)
    memory.amend_request(asked.id, user_id="mia")
    memory.complete_request(asked.id)
    site.close()
    restore_over(site, folders)
    site.run_jobs()
    again = site.memory.get_request(asked.id)
    assert (again.receipt.status, again.contact, again.reference) == ("completed", None, None)
    site.assert_sound()


@pytest.mark.embedded_only("it restores a data directory")
def test_a_restore_replaces_nothing_unless_told_to(site):
    folders = back_up(site)
    site.close()
    with refused("directory_not_empty"):
        restore(site.settings, *folders, Overrides())
    with refused("invalid"):
        restore(site.settings, folders[0], site.settings.data, Overrides(replace_data=True))


@pytest.mark.embedded_only("it restores a data directory")
def test_an_old_copy_of_the_directory_does_not_start(site):
    site.memory.remember("I row", user_id="mia")
    site.close()
    data, copy = site.settings.data, site.folder / "copy"
    shutil.copytree(data, copy, ignore=shutil.ignore_patterns("*-core"))
    site.start()
    site.memory.erase("mia")
    site.close()
    shutil.rmtree(data)
    copy.rename(data)
    with refused("older_than_journal"):
        site.start()
    restore_over(site, (data, data))
    assert site.texts("mia") == []


@pytest.mark.embedded_only("it restores a data directory")
def test_keys_rotate_and_old_checkpoints_and_backups_still_work(site):
    site.memory.remember("Ring 415-555-0142", user_id="mia")
    checkpoint, old_key = (
        site.call(routes.LEDGER_CHECKPOINT),
        site.settings.master_key_file.read_text(),
    )
    folders = back_up(site)
    verifier = site.call(routes.VERIFIER_KEY)
    site.call(routes.ROTATE_SIGNER)
    site.call(routes.ROTATE_MASTER)
    site.memory.remember("More", user_id="mia")
    site.restart()
    assert site.call(routes.VERIFIER_KEYS).split()[0] == verifier != site.call(routes.VERIFIER_KEY)
    assert (
        verify(site.store, [checkpoint, site.call(routes.LEDGER_CHECKPOINT)]).entries == site.size()
    )
    site.close()
    (site.folder / "old.key").write_text(old_key)
    with refused("master_key_wrong"):
        Runtime(replace(site.settings, master_key_file=site.folder / "old.key"))
    restore_over(site, folders)
    assert site.texts("mia", reveal=True, purpose="test") == ["Ring 415-555-0142"]


def test_checkpoints_are_published_to_a_folder_on_schedule(deploy, tmp_path):
    folder = tmp_path / "published"
    with deploy(tmp_path, checkpoints=str(folder)) as site:
        counts = []
        for minutes, grow in ((0, False), (59, True), (1, False), (60, False)):
            site.clock.advance(minutes=minutes)
            if grow:
                site.key("agent")
            site.run_jobs()
            counts.append(len(list(folder.iterdir())))
        assert counts == [1, 1, 2, 2]
        assert verify(site.store, [path.read_text() for path in folder.iterdir()])


def test_checkpoints_are_posted_to_a_webhook_until_it_takes_them(deploy, tmp_path):
    received, statuses = [], [500, 204]

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(statuses.pop(0))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{hook.server_port}/in"
        with deploy(tmp_path, checkpoints=url) as site:
            with refused("publish_failed"):
                site.run_jobs()
            site.run_jobs()
            assert len(received) == 1
            site.clock.advance(seconds=15)
            site.run_jobs()
            site.run_jobs()
            assert received == [site.call(routes.LEDGER_CHECKPOINT)] * 2
        hook.shutdown()


def plant_point(site, written):
    vector = np.ones(site.service.index.encoder.dimension, np.float32)
    subject = site.call(routes.SUBJECT, user_id="mia").subject
    site.service.index.indexers["user"].core.put([Point(subject, "f" * 32, 1, 0, vector, {1: 1.0})])


def drop_point(site, written):
    subject = site.call(routes.SUBJECT, user_id="mia").subject
    site.service.index.indexers["user"].catch_up()  # or a server's replay would put it back
    site.service.index.indexers["user"].core.remove(subject, [written.id])


@pytest.mark.parametrize(
    ("store", "damage"),
    [
        ("user core", plant_point),
        ("user core", drop_point),
        (
            "catalogue",
            lambda site, written: site.sql("DELETE FROM memories WHERE id=?", written.id),
        ),
        ("catalogue", lambda site, written: site.sql("UPDATE memories SET expires_at=NULL")),
        ("catalogue", lambda site, written: site.sql("UPDATE memories SET owner=tenant")),
        ("catalogue", lambda site, written: site.sql("DELETE FROM value_uses")),
        ("choices", lambda site, written: site.sql("UPDATE standings SET restricted=FALSE")),
    ],
)
def test_fsck_reports_and_repairs(site, store, damage):
    written = site.memory.remember("I row, on 415-555-0142", user_id="mia")
    site.memory.remember("I sail", user_id="omar")
    site.request("restriction", "omar")
    damage(site, written)
    assert store in {fault.store for fault in site.call(routes.FSCK).faults}
    assert all(fault.repaired for fault in site.call(routes.FSCK, repair=True).faults)
    site.assert_sound()
    assert [hit.id for hit in site.memory.recall("row", user_id="mia")] == [written.id]
    assert not site.memory.recall("sail", user_id="omar")


@pytest.mark.parametrize(
    ("store", "statement", "database"),
    [
        ("vault", "DELETE FROM vault", "keys"),
        ("ledger", "DELETE FROM bodies WHERE idx=2", "ledger"),
    ],
)
def test_fsck_reports_what_it_cannot_repair(site, store, statement, database):
    site.memory.remember("Ring 415-555-0142", user_id="mia")
    site.sql(statement, database=database)
    fault, *others = site.call(routes.FSCK, repair=True).faults
    assert (fault.store, fault.repaired) == (store, False)
    stale = [("value index", True)] if store == "vault" else []  # it still has the lost values
    assert [(one.store, one.repaired) for one in others] == stale
