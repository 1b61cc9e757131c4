"""A clock that jumps destroys nothing until the jump has lasted, and leaves nothing stuck."""

from datetime import timedelta

import pytest
from support.deployment import refused

from twincore.operations.admin import doctor
from twincore.operations.jobs import clock_watch, publishing, purge
from twincore.schemas import routes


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
    assert site.store.get(publishing.PUBLISHED).size == site.size()
    assert site.store.get(purge.VACUUM_OWED) is None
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


def test_a_second_jump_does_not_age_the_first(site):
    remember(site)
    for days in (100, 200):
        site.clock.set_wrong(days=days)
        site.run_jobs()
    assert "expire" not in site.actions()
    assert clock_watch.doubt(site.service) == timedelta(days=200).total_seconds()


@pytest.mark.parametrize(("hours_up", "believed"), [(15, False), (17, True)])
def test_a_jump_ages_by_uptime_and_by_eight_hours_for_a_restart(site, hours_up, believed):
    remember(site)
    site.clock.set_wrong(days=100)
    site.run_jobs()
    site.clock.advance(hours=hours_up)
    site.run_jobs()
    site.close()
    site.clock.advance(days=5)
    site.clock.uptime = lambda: 60.0
    site.start()
    site.run_jobs()
    assert ("expire" in site.actions()) == believed


def test_a_read_under_a_slow_clock_does_not_move_the_last_use_back(site):
    site.memory.set_state({"step": 1}, user_id="mia", session_id="s", task="t")

    def read():
        assert len(site.memory.state(user_id="mia", session_id="s", task="t").items) == 1
        return site.sql("SELECT used_at, expires_at FROM memories")

    first = read()
    site.clock.advance(minutes=5)
    second = read()
    site.clock.set_wrong(days=-100)
    assert read() == second > first


def test_of_two_records_in_a_slot_the_later_written_counts(site):
    where = {"user_id": "mia", "session_id": "s", "task": "t"}
    site.memory.set_state({"step": 1}, **where)
    site.clock.set_wrong(days=100)
    site.memory.set_state({"step": 2}, **where)
    site.clock.set_wrong()
    assert site.sql("SELECT count(*) FROM memories WHERE state = 'live'") == [(2,)]
    assert [one.variables for one in site.memory.state(**where)] == [{"step": 2}]


@pytest.mark.both_modes
def test_a_ledger_ahead_of_the_clock_is_reported_until_that_is_confirmed(site, caplog, monkeypatch):
    monkeypatch.setattr(doctor, "system_clock", site.clock)

    def reports():
        caplog.clear()
        site.restart()
        finding = next(one for one in doctor.examine(site.settings) if one.check == "ledger")
        return "9,600 hours ahead of the clock" in caplog.text, not finding.ok

    site.clock.set_wrong(days=400)
    assert reports() == (False, False)
    site.memory.remember("I row", user_id="mia")
    site.clock.set_wrong()
    assert reports() == reports() == (True, True)
    site.call(routes.VACUUM, trust_clock=True)
    assert reports() == (False, False)


def test_a_slow_clock_is_warned_of_once_and_its_correction_is_not_blamed(site, caplog):
    remember(site)
    site.clock.set_wrong(days=-100)
    site.run_jobs()
    site.run_jobs()
    assert caplog.text.count("2,400 hours ahead of the clock, which is slow now") == 1
    site.clock.set_wrong()
    site.run_jobs()
    assert "it was slow then" in caplog.text
