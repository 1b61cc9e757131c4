"""A core that is lost while serving comes back with no command."""

import shutil

import pytest
from support import core_files

from twincore.operations.jobs import schedule
from twincore.schemas import routes
from twincore.storage.cores import CoreError


def lose(site, what):
    for name, indexer in site.service.index.indexers.items():
        folder = site.settings.data / f"{name}-core"
        if what == "collection":
            indexer.core._drop()
        elif what == "folder":
            shutil.rmtree(folder)
        elif what == "state":
            (folder / "state.json").unlink()
        else:
            for shard in folder.glob("shard-*"):
                shutil.rmtree(shard)


def found(site):
    answer = site.memory.recall("boats", user_id="mia", intent="answer")
    assert not answer.degraded
    return {hit.id for hit in answer}


def write(site, text):
    written = [site.memory.remember(text, user_id=user) for user in ("mia", None)]
    assert all(one.indexed for one in written)
    return {one.id for one in written}


@pytest.mark.parametrize(
    ("site", "what"),
    [*(("embedded", what) for what in ("folder", "shard", "state")), ("server", "collection")],
    indirect=["site"],
)
def test_whatever_comes_first_after_a_loss_works(site, what):
    kept = write(site, "Boats are for hire")
    site.memory.remember("I sail boats", user_id="omar")
    site.service.rebuild_cores()

    lose(site, what)
    kept |= write(site, "The boats are red")
    site.service.rebuild_cores()
    assert found(site) == kept

    lose(site, what)
    assert site.memory.erase("omar").status == "completed"
    schedule.replay(site.service)
    assert found(site) == kept

    site.service.rebuild_cores()
    lose(site, what)
    assert site.call(routes.FSCK, repair=True).faults == []
    assert found(site) == kept


@pytest.mark.parametrize("what", ["folder", "state"])
@pytest.mark.embedded_only("it deletes from a core's folder")
def test_the_job_alone_puts_the_files_back(site, what):
    write(site, "Boats are for hire")
    site.service.rebuild_cores()
    dimension = site.service.index.encoder.dimension
    vectors = core_files.stored_vectors(site.settings.data, dimension)
    lose(site, what)
    schedule.replay(site.service)
    assert vectors and core_files.stored_vectors(site.settings.data, dimension) == vectors
    for name, indexer in site.service.index.indexers.items():
        folder = site.settings.data / f"{name}-core"
        assert (folder / "state.json").exists()
        with pytest.raises(CoreError, match="in use"):
            type(indexer.core)(folder, dimension)
