"""What the first release stored, in a backup or in PostgreSQL, reaches today's tables whole."""

import json
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from promises.test_stored_data import holds
from support.deployment import Clock, Deployment, refused

from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.audit.verify import verify
from twincore.operations.runtime import Runtime
from twincore.schemas import routes
from twincore.settings import Settings
from twincore.storage import copying, server_store
from twincore.storage.postgres import Postgres

ARCHIVE = Path(__file__).parents[1] / "promises" / "format-1.tar.xz"
REVISION = "0001"


@pytest.fixture
def released(tmp_path):
    """Settings for the release's directory, which nothing has upgraded, and what it must give."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    settings = Settings(tmp_path / "data", tmp_path / "keys" / "master.key")
    return settings, json.loads((tmp_path / "expected.json").read_text())


def assert_found(site):
    """The release kept no index and no user id."""
    (mia,) = site.memory.search_subjects("+1 415 555 0142")
    assert (mia.user_id, mia.tokens, mia.memories) == (None, ["<PHONE_NUMBER_1>"], 1)
    site.memory.list(user_id="mia")
    assert site.memory.search_subjects("Chen, Mia")[0].user_id == "mia"


def assert_whole(site, expected):
    assert_found(site)
    verify(site.store, [expected["checkpoint"]])
    export = site.memory.export("mia")
    for part in ("memories", "records", "facts", "withdrawn_purposes"):
        assert export[part] and holds(export[part], expected["export"][part]), part


def test_an_older_copy_is_verified_as_it_is_and_then_restored_and_merged(released, tmp_path):
    settings, expected = released
    with closing(server_store.open_to_read(settings)) as store:
        verify(store, [expected["checkpoint"]])
    old = settings.data.rename(tmp_path / "old")
    restore(settings, old, old, Overrides(), clock=Clock())

    with closing(Deployment(tmp_path)) as site:
        assert_whole(site, expected)
        memory, here = site.memory, {"user_id": "account", "session_id": "s1"}
        memory.remember("Omar Haddad rows", user_id="account")
        before = [one["text"] for one in expected["export"]["memories"]]
        memory.merge("mia", "account")
        assert [one.text for one in memory.list(reveal=True, purpose="test", **here)] == before
        assert memory.state(**here)[0].variables == {"step": 2} and memory.steps(**here).items
        summary = site.call(routes.SUBJECT, user_id="account")
        assert (summary.withdrawn_purposes, len(summary.holds)) == (["research"], 1)
        site.assert_sound()


def load_as_released(database, url):
    """Make the release's tables in PostgreSQL, and fill the columns that they have."""
    upgrade, made = command.upgrade, sa.MetaData()
    with closing(Postgres(database.name, url)) as owner, pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, REVISION))
        owner._upgrade()
        with database.snapshot() as source, owner.write() as target:
            made.reflect(target)
            target.exec_driver_sql("GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO app")
            for table in (one for one in copying.TABLES[database.name] if one.name in made.tables):
                columns = [table.c[one.name] for one in made.tables[table.name].c]
                if rows := source.execute(sa.select(*columns)).mappings().all():
                    target.execute(made.tables[table.name].insert(), rows)


@pytest.mark.slow
def test_older_tables_in_postgresql_are_refused_until_init_upgrades_them(released, cluster):
    embedded, expected = released
    server = cluster.new_server()
    settings = replace(embedded, server=server)
    with closing(server_store.open_to_read(embedded)) as store:
        load_as_released(store.ledger, server.ledger_owner_url)
        load_as_released(store.keys.database, server.keys_owner_url)
        with closing(Postgres("keys", server.keys_owner_url)) as keys:
            server_store.journal_in(keys, store).adopt(store.journal)

    with refused("not_initialised"):
        Runtime(settings)
    server_store.initialise(settings)
    with closing(Deployment(embedded.data.parent, cluster=cluster, server=server)) as site:
        assert_whole(site, expected)
        assert site.memory.erase("mia").status == "held"
        with refused("user_blocked"):
            site.memory.remember("back", user_id="gone")
