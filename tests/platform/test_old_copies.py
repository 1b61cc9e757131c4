"""No old copy of any store brings a person back, or takes one away."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support.deployment import refused
from support.store_files import files_with

from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.runtime import Runtime
from twincore.schemas import routes


def copy_of(site, name):
    site.close()
    copy = shutil.copytree(site.settings.data, site.folder / name)
    site.start()
    return copy


@pytest.mark.embedded_only("it copies the data directory")
def test_an_older_key_store_is_shredded_again(site):
    site.memory.remember("Ring 415-555-0142", user_id="mia")
    ((wrapped,),) = site.sql("SELECT wrapped FROM subjects", database="keys")
    older = copy_of(site, "older")
    site.memory.erase("mia")
    site.close()
    shutil.copy(older / "keys.db", site.settings.data)
    site.start()
    assert not files_with(site.settings.data, wrapped)

    site.sql(
        "INSERT INTO subjects (id, tenant, lookup, wrapped, swept) VALUES (?, ?, ?, ?, 1)",
        *_row(older),
        database="keys",
    )
    assert [fault.store for fault in site.call(routes.FSCK, repair=True).faults] == ["key store"]
    site.assert_sound()


def _row(folder):
    with closing(sqlite3.connect(folder / "keys.db")) as connection:
        return connection.execute("SELECT id, tenant, lookup, wrapped FROM subjects").fetchone()


@pytest.mark.embedded_only("it copies the data directory")
def test_a_lost_key_is_no_erasure_unless_the_operator_says_so_and_never_for_good(site):
    before = copy_of(site, "before")
    site.memory.remember("I row", user_id="mia")
    good, mixed = copy_of(site, "good"), copy_of(site, "mixed")
    shutil.copy(before / "keys.db", mixed)
    site.close()
    with refused("keys_lost"):
        restore(site.settings, mixed, mixed, Overrides(True), clock=site.clock)
    for source, lost, texts in ((mixed, True, []), (good, False, ["I row"])):
        restore(site.settings, source, source, Overrides(True, lost_keys=lost), clock=site.clock)
        site.start()
        assert site.texts("mia") == texts
        site.assert_sound()
        site.close()


@pytest.mark.embedded_only("it copies the data directory")
def test_a_restore_that_was_killed_leaves_no_copy(site):
    copy_of(site, "older").rename(site.settings.data / "restoring")
    site.restart()
    assert not (site.settings.data / "restoring").exists()


@pytest.mark.embedded_only("it copies the data directory")
def test_a_drill_stops_nothing_until_someone_is_erased_in_it(site):
    site.memory.remember_many({"text": "I row", "user_id": user} for user in ("mia", "omar"))
    backup = copy_of(site, "backup")
    site.memory.erase("omar")
    original, drill = site.settings, replace(site.settings, data=site.folder / "drill")
    restore(drill, backup, backup, Overrides(), clock=site.clock)
    site.restart()
    site.settings = drill
    site.restart()
    site.memory.erase("mia")
    with refused("older_than_journal"):
        Runtime(original, clock=site.clock)


@pytest.mark.embedded_only("it copies the data directory")
def test_a_ledger_behind_its_published_checkpoint_does_not_start(site):
    older = copy_of(site, "older")
    site.memory.remember("I row", user_id="mia")
    site.call(routes.PUBLISH)
    with refused("older_than_journal"):
        Runtime(replace(site.settings, data=older), clock=site.clock)


def test_no_receipt_is_signed_before_the_journal_has_the_erasure(site, monkeypatch):
    site.memory.remember("I row", user_id="mia")

    def full():
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        if site.settings.server:
            site.sql("REVOKE INSERT ON journal FROM app", database="keys")
        else:
            patch.setattr(site.store.journal, "_append_missing", full)
        with refused("storage_failed"):
            site.memory.erase("mia")
        with refused("storage_failed"):
            site.call(routes.VACUUM)
        assert [one.status for one in site.call(routes.REQUESTS)] == ["pending"]
    if site.settings.server:
        site.sql("GRANT INSERT ON journal TO app", database="keys")
    site.run_jobs()
    assert [one.status for one in site.call(routes.REQUESTS)] == ["completed"]


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE requests SET due_at = due_at + 1e7",
        "UPDATE requests SET status = 'completed', closed_at = received_at",
        "DELETE FROM requests",
        "INSERT INTO holds SELECT 'planted', tenant, subject, entry FROM requests",
    ],
)
def test_fsck_reports_an_edited_register(site, edit):
    site.request("withdrawal", "mia", purpose="ads", defer=True)
    site.assert_sound()
    site.sql(edit)
    assert site.call(routes.FSCK).faults
