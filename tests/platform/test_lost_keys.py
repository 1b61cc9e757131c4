"""A sweep never takes a key that the ledger needs, and a key that is lost can be given up."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from support.deployment import refused

from twincore.operations.audit.verify import verify
from twincore.schemas import routes
from twincore_audit import Tampered


@pytest.mark.both_modes
def test_a_read_beside_a_failed_first_write_leaves_the_ledger_sound(site, monkeypatch):
    database, asked = site.store.keys.database, []
    write = database.write

    def read_meanwhile():
        asked.append(None)
        if len(asked) == 2:  # the first enrolled the user, and this one sweeps them
            reads.append(pool.submit(site.texts, "mia"))
            wait(reads, timeout=0.5)
        return write()

    with ThreadPoolExecutor(1) as pool:
        reads = []
        monkeypatch.setattr(database, "write", read_meanwhile)
        with refused("path_taken"):
            site.memory.remember_many([{"text": "tea", "user_id": "mia", "path": ["a"]}] * 2)
        assert reads[0].result() == []
    site.assert_sound()


def test_the_operator_can_give_up_a_lost_key(site):
    site.memory.remember("Write to mia@example.com", user_id="mia")
    site.memory.remember("I sail", user_id="noor")
    lost = site.call(routes.HOLD, user_id="mia", reason="a dispute").subject
    site.sql("DELETE FROM subjects WHERE id = ?", lost, database="keys")
    site.restart()
    with pytest.raises(Tampered):
        verify(site.store)
    faults = site.call(routes.FSCK, repair=True).faults
    assert "--lost-keys" in faults[-1].problem and not any(fault.repaired for fault in faults)
    with refused("role_required"):
        site.call(routes.FSCK, site.key("admin"), repair=True, lost_keys=True)

    (fault,) = site.call(routes.FSCK, repair=True, lost_keys=True).faults
    assert fault.repaired and lost in fault.problem and "legal hold" in fault.problem
    (entry,) = site.memory.trail(action="fsck.lost-keys")
    assert (entry.actor_name, entry.body["subjects"]) == ("operator", [lost])
    assert site.texts("noor") == ["I sail"]
    site.assert_sound()


def test_giving_up_keys_hides_no_other_damage(site):
    site.memory.remember("I row", user_id="mia")
    site.sql("DELETE FROM subjects", database="keys")
    site.allow_updates("entries")
    site.sql("UPDATE entries SET leaf = (SELECT leaf FROM entries WHERE idx = 2) WHERE idx = 1")
    faults = site.call(routes.FSCK, repair=True, lost_keys=True).faults
    assert faults[0].store == "ledger" and not any(fault.repaired for fault in faults)
    assert site.sql("SELECT count(*) FROM entries WHERE action = 'erase'") == [(0,)]
