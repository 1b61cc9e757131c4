import pytest
from support import crashes
from support.workload import Expectation, work


@pytest.mark.slow
def test_kills_lose_nothing_that_was_acknowledged_and_revive_nobody(tmp_path):
    counts = crashes.kill_repeatedly(tmp_path, 4)
    assert counts["stored"] and counts["erased"]


@pytest.mark.slow
def test_files_that_cannot_grow_refuse_requests_and_lose_nothing(tmp_path):
    before = crashes.run_owner(tmp_path, "before", steps=5)
    limit = (tmp_path / "data" / "ledger.db-wal").stat().st_size + 300_000
    full = crashes.run_owner(tmp_path, "full", steps=25, largest_file=limit)
    assert full.counts["failed"] and full.counts["stored"]
    crashes.check(tmp_path, before, full)


def test_the_check_notices_a_lost_write_and_a_revived_user(site):
    expected = Expectation()
    work(site.memory, "one", expected.hear, steps=40)
    expected.check(site.memory)
    erased = next(name for name, user in expected.users.items() if user.erased)
    revived = site.memory.remember("back again", user_id=erased)
    with pytest.raises(AssertionError, match="returned"):
        expected.check(site.memory)
    site.memory.delete(revived.id)
    kept = next(user for user in expected.users.values() if user.texts and not user.erased)
    site.memory.delete(next(iter(kept.texts)))
    with pytest.raises(AssertionError, match="lost"):
        expected.check(site.memory)
