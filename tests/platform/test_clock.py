"""A clock that jumps destroys nothing until the jump has lasted, and leaves nothing stuck."""

from datetime import timedelta

import pytest
from support.deployment import refused

from twincore.jobs import checkpoints, purge
from twincore.wire import routes


def remember(site):
    site.memory.remember("I row", user_id="mia", ttl_seconds=30 * 86400)
    site.run_jobs()


@pytest.mark.both_modes
def test_a_passing_jump_destroys_nothing_and_stops_no_job(site):
    remember(site)
    agent = site.agent(rate_per_minute=2)
    site.memory.remember("I sail", user_id="noor")
    site.clock.set_wrong(days=100)
    assert agent.list(user_id="mia").items == []
    site.memory.erase("noor")
    site.run_jobs()
    site.clock.set_wrong()
    site.clock.advance(hours=2)

    assert site.texts("mia") == ["I row"]
    assert site.memory.trail(newest_first=True, limit=1)[0].time == site.clock()
    for _ in range(3):
        agent.list(user_id="mia")
        site.clock.advance(minutes=1)
    site.request("restriction", "mia")
    site.run_jobs()
    assert site.store.mark(checkpoints.PUBLISHED)["size"] == site.size()
    assert site.store.mark(purge.VACUUM_OWED) is None
    site.assert_sound()


def test_a_start_with_a_fast_clock_destroys_nothing_and_fsck_recovers(site):
    remember(site)
    site.close()
    site.clock.set_wrong(days=100)
    site.start()
    assert site.texts("mia") == []  # an entry, with the wrong time
    site.close()
    site.clock.set_wrong()
    site.start()

    assert site.texts("mia") == ["I row"]
    site.request("restriction", "mia")
    site.assert_sound()
    site.run_jobs()
    assert site.actions().count("clock.behind") == 1


def test_a_jump_that_lasts_a_day_is_believed(site):
    remember(site)
    site.clock.set_wrong(days=100)
    for _ in range(24):
        site.run_jobs()
        assert "expire" not in site.actions()
        site.clock.advance(hours=1)
    site.run_jobs()
    assert "expire" in site.actions()
    assert site.memory.trail(newest_first=True, limit=1)[0].time == site.clock()


def test_what_was_due_anyway_expires_during_the_doubt(site):
    remember(site)
    site.memory.remember("I sail", user_id="mia", ttl_seconds=600)
    site.clock.set_wrong(days=100)
    site.run_jobs()
    site.clock.advance(minutes=11)
    site.run_jobs()
    assert site.actions().count("expire") == 1


def test_the_operator_can_confirm_a_jump(site):
    remember(site)
    site.clock.set_wrong(days=100)
    assert "--trust-clock" in site.call(routes.VACUUM).message
    assert "expire" not in site.actions()
    with refused("role_required"):
        site.call(routes.VACUUM, site.key("agent"), trust_clock=True)
    assert "--trust-clock" not in site.call(routes.VACUUM, trust_clock=True).message
    assert {"clock.confirm", "expire"} <= set(site.actions())
    (entry,) = site.memory.trail(action="clock.confirm")
    assert timedelta(seconds=entry.body["seconds"]) == timedelta(days=100)
