"""A rotation strands no deployment that uses the same key file, and still locks old copies."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from support.deployment import Deployment, refused

from twincore.operations.admin import doctor
from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.jobs import rotation
from twincore.operations.runtime import Runtime
from twincore.schemas import routes
from twincore.storage import master_key
from twincore.storage.store import Store


def neighbour(site):
    return Runtime(replace(site.settings, data=site.folder / "other", server=None))


def rotate(runtime):
    return runtime.service.store.keys.rotate_master()


def key_finding(settings):
    return next(one for one in doctor.examine(settings) if one.check == "master key")


@pytest.mark.both_modes
@pytest.mark.parametrize("running", [False, True])
def test_a_deployment_follows_the_rotations_of_another(site, running):
    site.memory.remember("Ring 415-555-0142", user_id="mia")
    if not running:
        site.close()
    with neighbour(site) as other:
        retired = [rotate(other), rotate(other)]
    finding = key_finding(site.settings)
    assert not finding.ok
    assert str(retired[0]) in finding.detail

    if running:
        site.memory.remember("I row", user_id="omar")
        rotation.follow(site.service)
    else:
        site.start()
    assert key_finding(site.settings).ok
    for path in retired:
        path.unlink()
    site.restart()
    assert site.texts("mia", reveal=True, purpose="test") == ["Ring 415-555-0142"]
    assert site.actions().count("rotate.master-key") == 1
    site.assert_sound()


@pytest.mark.embedded_only("it copies the data directory")
def test_a_rotation_in_a_restored_copy_spares_the_original_and_locks_old_copies(site):
    site.memory.remember("I row", user_id="mia")
    folders = site.folder / "backup-data", site.folder / "backup-keys"
    site.call(routes.BACKUP, data=str(folders[0]), keys=str(folders[1]))
    site.close()
    original, drill = site.settings, replace(site.settings, data=site.folder / "drill")
    old = replace(original, data=shutil.copytree(original.data, site.folder / "old"))
    restore(drill, *folders, Overrides(), clock=site.clock)
    site.settings = drill
    site.start()
    message = site.call(routes.ROTATE_MASTER).message
    assert "other deployment" in message
    assert "destroy" not in message.lower()

    site.settings = original
    site.restart()
    site.memory.erase("mia")
    with refused("older_than_journal"):
        Runtime(old, clock=site.clock)
    (retired,) = master_key.retired(original.master_key_file)
    retired.unlink()
    site.restart()
    with refused("master_key_wrong"):
        Store.open(old)
    with refused("master_key_wrong"):
        restore(replace(original, data=site.folder / "late"), *folders, Overrides())


@pytest.mark.embedded_only("it opens a second data directory")
def test_a_link_to_the_key_file_and_a_damaged_spare_strand_nobody(site):
    key_file, link = site.settings.master_key_file, site.folder / "link.key"
    link.symlink_to(key_file)
    linked = replace(site.settings, data=site.folder / "linked", master_key_file=link)
    Runtime(linked).close()
    site.call(routes.ROTATE_MASTER)
    key_file.with_name("master.key.retired-empty").touch()
    Runtime(linked).close()
    assert key_finding(linked).ok


def test_a_running_deployment_does_not_move_to_a_key_that_no_rotation_made(site):
    site.call(routes.ROTATE_MASTER)
    key_file = site.settings.master_key_file
    key = key_file.read_text()
    key_file.write_text("ab" * 32)
    rotation.follow(site.service)
    with refused("master_key_wrong"):
        site.restart()
    key_file.write_text(key)
    site.start()


def test_rotations_at_the_same_time_lose_no_key(tmp_path):
    with closing(Deployment(tmp_path)) as site:
        with neighbour(site) as other, ThreadPoolExecutor(2) as pool:
            for _ in range(10):
                list(pool.map(rotate, (site.runtime, other)))
        assert len(set(master_key.candidates(site.settings.master_key_file))) == 21
        neighbour(site).close()
        site.restart()
