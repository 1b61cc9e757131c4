"""doctor, refusals and logs name the fault, and the way out that they give works."""

import shlex
from dataclasses import replace

import pytest
from support import unprivileged
from support.commands import TWINCORE
from support.deployment import refused

from twincore import Twincore
from twincore.interfaces.client.local import Local
from twincore.operations.admin import doctor
from twincore.operations.runtime import Runtime
from twincore.schemas import routes

pytestmark = pytest.mark.embedded_only("it works on the data directory's files")


def journal_finding(site):
    return next(one for one in doctor.examine(site.settings) if one.check == "journal")


@pytest.mark.slow
def test_an_erasure_in_a_drill_is_a_fault_of_the_original_with_a_remedy(site, twincore):
    site.memory.remember("I row", user_id="mia")
    data, keys, drill = (site.folder / name for name in ("backup-data", "backup-keys", "drill"))
    site.call(routes.BACKUP, data=str(data), keys=str(keys))
    site.memory.remember("I sail", user_id="noor")
    assert "count there too" in twincore("restore", data, keys, "--data", drill).output
    assert journal_finding(site).ok
    with Twincore(Local(Runtime(replace(site.settings, data=drill)))) as copy:
        copy.erase("mia")

    finding = journal_finding(site)
    assert not finding.ok
    assert [fault.problem for fault in site.call(routes.FSCK).faults] == [finding.detail]
    with refused("older_than_journal") as caught:
        site.restart()
    assert str(caught.value) == finding.detail
    _, *remedy = shlex.split(finding.detail.split("`")[1])
    assert "count there too" not in twincore(*remedy).output
    site.start()
    assert (site.texts("mia"), site.texts("noor")) == ([], ["I sail"])
    assert journal_finding(site).ok


def test_a_torn_journal_is_a_fault_until_a_start_mends_it(site):
    site.close()
    (path,) = site.folder.rglob("*.journal")
    path.write_bytes(path.read_bytes() + b"\0\0")
    finding = journal_finding(site)
    assert not finding.ok
    assert "torn tail" in finding.detail
    site.start()
    assert journal_finding(site).ok


@pytest.mark.slow
def test_a_read_only_copy_gives_its_keys_and_says_why_fsck_cannot_run(site, twincore):
    keys = site.call(routes.VERIFIER_KEYS)
    site.close()
    with unprivileged.read_only(site.settings.data, site.folder / "keys"):
        assert unprivileged.run(TWINCORE, "audit", "key", env=twincore.env).stdout == keys
        done = unprivileged.run(TWINCORE, "fsck", env=twincore.env)
    assert done.returncode == 2
    assert "is read-only" in done.stderr
