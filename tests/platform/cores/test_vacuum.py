import pytest
from support import core_files

from twincore.storage.cores.qdrant import QdrantCore


@pytest.mark.parametrize("flushed", [True, False])
def test_a_removed_vector_is_in_the_files_until_the_vacuum(core, reopen, point, on_disk, flushed):
    gone, kept = point("gone"), point("kept", terms={3: 1.5})
    core.put([gone, kept])
    if flushed:
        core.flush(1)
    core.remove("ann", ["gone"])
    if flushed:
        core.flush(2)
    assert on_disk(gone)
    before = core.nearest("ann", gone.vector, 5).scores.tolist()

    core.vacuum(["ann"])
    assert (on_disk(gone), on_disk(kept)) == (False, True)
    core = reopen()
    assert (core.watermark, list(core.inventory())) == (2 if flushed else -1, [("ann", "kept", 1)])
    assert core.nearest("ann", gone.vector, 5).scores.tolist() == before
    assert core.match("ann", [{3: 1.0}], 5)[0].scores.tolist() == [1.5]


def test_a_replaced_version_goes_too(core, point, on_disk):
    old, new = point("a"), point("a", version=2)
    core.put([old])
    core.flush(1)
    core.put([new])
    core.vacuum(["ann"])
    assert (on_disk(old), on_disk(new)) == (False, True)


def test_an_erased_scope_leaves_no_vector_and_no_id(core, point, directory):
    others = [point(f"other-{i}", scope="user-42") for i in range(300)]
    core.put(others)
    core.flush(1)
    theirs = core_files.stored_vectors(directory, 32)
    core.put([point(f"{i}-5d41402abc4b2a76", scope="ann") for i in range(5)])
    core.flush(2)
    assert len(core_files.stored_vectors(directory, 32) - theirs) == 5
    assert core_files.files_with_text(directory, "5d41402abc4b2a76")

    assert core.remove_scope("ann") == 5
    core.vacuum(["ann"])
    assert core_files.stored_vectors(directory, 32) == theirs
    assert not core_files.files_with_text(directory, "5d41402abc4b2a76")
    assert sorted(core.inventory()) == sorted((p.scope, p.memory, 1) for p in others)


def test_a_vacuum_leaves_other_shards_alone(core, point, directory):
    core.put([point("a"), point("b"), point("c", scope="bob")])
    core.flush(1)
    before = set(directory.glob("shard-*"))
    core.remove("ann", ["a"])
    core.vacuum(["ann"])
    assert len(before) == 2
    assert len(before & set(directory.glob("shard-*"))) == 1


def test_the_scopes_that_these_tests_pair_share_a_shard(directory, point):
    core = QdrantCore(directory, 32)
    core.put([point("a"), point("b", scope="user-42")])
    core.close()
    assert len(list(directory.glob("shard-*"))) == 1
