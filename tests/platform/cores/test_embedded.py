import os
import subprocess
import sys

import pytest

from twincore.storage.cores import CoreError


def test_reading_a_new_core_creates_no_shard(core, point, directory):
    core.nearest("ann", point("a").vector, 5)
    core.match("ann", [{7: 1.0}], 5)
    core.remove_scope("ann")
    core.vacuum(["ann"])
    assert not list(directory.glob("shard-*"))


def test_clear_and_another_dimension_start_over(core, reopen, point, on_disk):
    core.put([point("a")])
    core.flush(3)
    core.clear()
    assert (core.watermark, list(core.inventory()), on_disk(point("a"))) == (-1, [], False)
    core.put([point("b")])
    core.flush(4)
    core = reopen(dimension=16)
    assert (core.watermark, list(core.inventory()), on_disk(point("b"))) == (-1, [], False)


def test_a_directory_has_one_owner(core, engine, directory):
    with pytest.raises(CoreError, match="in use"):
        engine(directory, 32)


def test_a_full_disk_is_an_error_and_loses_nothing(core, reopen, point, monkeypatch):
    core.put([point("a"), point("b")])
    core.flush(1)
    core.remove("ann", ["b"])
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 0}))
        for call in (core.put, [point("c")]), (core.flush, 2), (core.vacuum, ["ann"]):
            with pytest.raises(CoreError, match="full"):
                call[0](call[1])
    core = reopen()
    assert (core.watermark, list(core.inventory())) == (1, [("ann", "a", 1)])


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="reads /proc")  # noqa: PTH112
def test_the_system_core_opens_no_socket_and_imports_no_client(tmp_path):
    script = """
import os, sys, numpy
from twincore.storage.cores import Point
from twincore.storage.cores.milvus import MilvusCore
core = MilvusCore(sys.argv[1], 2)
assert "milvus_lite" not in sys.modules
core.put([Point("t", "m", 1, 0, numpy.ones(2, "f4"), {1: 1.0})])
assert not {"pymilvus", "grpc"} & set(sys.modules)
links = [os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd") if int(n) > 2]
assert not [link for link in links if "socket:" in link]
core.close()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_searches_and_short_changes_pass_a_long_put(core, point, monkeypatch):
    core.put([point("long", version=1, passage=n) for n in range(300)])
    long, seen = [point("long", version=2, passage=n) for n in range(200)], []

    def meanwhile():
        core.put([point("short")])
        seen.append(len(core.match("ann", [{7: 1.0}], 1000)[0].ids))

    monkeypatch.setattr("twincore.storage.cores.pacing.give_way", meanwhile)
    core.put(long)
    assert any(1 < count < 200 for count in seen)
    assert sorted(core.inventory()) == [("ann", "long", 2)] * 200 + [("ann", "short", 1)]
