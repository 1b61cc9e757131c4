"""A lost core's rebuild logs its start and its end."""

import shutil

import pytest


@pytest.mark.both_modes
def test_a_rebuild_logs_its_start_and_its_end(site, caplog):
    site.memory.remember("I row", user_id="mia")
    site.run_jobs()
    assert not caplog.messages
    if site.settings.server:
        site.service.index.indexers["user"].core.clear()
    else:
        shutil.rmtree(site.settings.data / "user-core")
    site.run_jobs()
    site.run_jobs()
    assert [message for message in caplog.messages if "the ledger" in message] == [
        "The user core is being rebuilt from the ledger.",
        "The user core has caught up with the ledger.",
    ]
