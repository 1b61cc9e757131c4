import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import qdrant_edge as edge
from support import core_files

from twincore.storage.cores import CoreError, Point
from twincore.storage.cores.qdrant import QdrantCore


@pytest.mark.parametrize(("steps", "mark"), [(0, 10), (1, -1), (2, -1), (3, 20), (4, 20), (5, 20)])
@pytest.mark.slow
def test_replay_from_the_mark_repairs_a_kill(engine, directory, reopen, steps, mark):
    writer = Path(__file__).with_name("crashing_writer.py")
    run = subprocess.run([sys.executable, writer, engine.__name__, directory, str(steps)])
    assert run.returncode == -signal.SIGKILL
    core, vectors = reopen(), np.eye(32, dtype=np.float32)
    assert core.watermark == mark

    if core.watermark < 10:
        assert list(core.inventory()) == []
        core.put([Point("ann", f"m{i}", 1, 0, vectors[i], {7: 1.0}) for i in (2, 3)])
    if core.watermark < 20:
        core.remove("ann", ["m0"])
        core.put([Point("ann", "m1", 2, 0, vectors[9], {8: 1.0})])
        core.put([Point("bob", "m4", 1, 0, vectors[4], {7: 1.0})])
    expected = [("ann", "m1", 2), ("ann", "m2", 1), ("ann", "m3", 1), ("bob", "m4", 1)]
    assert sorted(core.inventory()) == expected
    assert [len(hits.ids) for hits in core.match("ann", [{7: 1.0}, {8: 1.0}], 9)] == [2, 1]
    core.vacuum(["ann", "bob"])
    live = {tuple(vectors[i].tolist()) for i in (2, 3, 4, 9)}
    assert core_files.stored_vectors(directory, 32) == live


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"junk")])
def test_a_damaged_file_gives_an_empty_core_or_a_whole_one(
    core, reopen, point, directory, tmp_path, damage
):
    points = [point("a"), point("b"), point("c")]
    core.put(points)
    core.flush(4)
    core.remove("ann", ["c"])
    core.flush(5)
    core.close()
    sound = directory.rename(tmp_path / "sound")
    marks = []
    for file in [path for path in sound.rglob("*") if path.is_file()]:
        core.close()
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(sound, directory, copy_function=_sparse_copy)
        damage(directory / file.relative_to(sound))
        core = reopen()
        marks.append(core.watermark)
        expected = [p.id for p in points[:2]] if core.watermark == 5 else []
        assert core.nearest("ann", points[0].vector, 5).ids.tolist() == expected, file
        assert sorted(core.match("ann", [{7: 1.0}], 5)[0].ids.tolist()) == sorted(expected), file
    assert set(marks) == {-1, 5}


def test_damage_found_while_running_is_an_error_and_then_a_rebuild(core, reopen, point, directory):
    core.put([point("a")])
    core.flush(5)
    core = reopen()
    shutil.rmtree(next(directory.glob("shard-*")))
    with pytest.raises(CoreError):
        core.nearest("ann", point("a").vector, 1)
    with pytest.raises(CoreError, match="damaged"):
        core.flush(6)
    assert reopen().watermark == -1


@pytest.mark.parametrize("payload", [None, {"scope": "ann", "memory": "a", "version": 1}, "copy"])
def test_a_point_written_into_qdrant_directly_shows_in_the_inventory(directory, point, payload):
    core = QdrantCore(directory, 32)
    core.put([point("a")])
    core.flush(1)
    core.close()
    shard = edge.EdgeShard.load(str(next(directory.glob("shard-*"))))
    if payload == "copy":
        payload = shard.retrieve([point("a").id], True, False)[0].payload
    shard.update(
        edge.UpdateOperation.upsert_points([edge.Point(5, {"dense": [1.0] * 32}, payload)])
    )
    shard.close()
    core = QdrantCore(directory, 32)
    assert sorted(core.inventory()) == [("", "point-5", -1), ("ann", "a", 1)]
    core.close()


def test_a_row_written_into_milvus_directly_shows_in_the_inventory(directory, point):
    from milvus_lite import MilvusLite

    from twincore.storage.cores.milvus import MilvusCore

    core = MilvusCore(directory, 32)
    core.put([point("a")])
    core.close()
    with MilvusLite(str(next(directory.glob("shard-*")))) as database:
        database.get_collection("dense").insert([{"id": 5, "key": 5, "dense": [1.0] * 32}])
    core = MilvusCore(directory, 32)
    assert sorted(core.inventory()) == [("", "point-5", -1), ("ann", "a", 1)]
    core.close()


def _sparse_copy(source, target):
    with Path(source).open("rb") as old, Path(target).open("wb") as new:
        new.truncate(Path(source).stat().st_size)
        for start, data in core_files.extents(old):
            new.seek(start)
            new.write(data)


def test_a_core_that_was_only_searched_is_whole_at_the_next_start(core, reopen, point):
    stored = point("a")
    core.put([stored])
    core.flush(5)
    for _ in range(2):
        core = reopen()
        assert core.nearest("ann", stored.vector, 1).ids.tolist() == [stored.id]
        assert core.watermark == 5
