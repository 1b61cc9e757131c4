"""What the server adapters add to the contract: sharing a collection, and losing it."""

import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from unittest.mock import Mock

import pytest

from twincore.storage.cores import CoreError, _remote, milvus_server

pytestmark = pytest.mark.slow


@pytest.fixture(params=["qdrant-server", "milvus-server"])
def kind(request):
    return request.param


@pytest.fixture
def place(collection, kind):
    return collection(kind)


@pytest.fixture
def connect(place):
    """Each call is another client of the same collection, with nothing else in common."""
    adapter, endpoint = place
    with ExitStack() as stack:
        yield lambda dimension=32: stack.enter_context(closing(adapter(endpoint, dimension)))


def test_clients_that_start_together_share_one_collection(connect, point):
    cores = [connect() for _ in range(4)]

    def write(number):
        for i in range(5):
            new = point(f"{number}-{i}")
            cores[number].put([new, point("everyone's")])
            assert cores[number - 1].nearest("ann", new.vector, 1).ids.tolist() == [new.id]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert len(list(connect().inventory())) == 21


def test_another_process_sees_points_and_the_mark(connect, place, point):
    core = connect()
    core.put([point("a", version=3)])
    core.flush(7)
    script = """
import pickle, sys
adapter, endpoint = pickle.load(sys.stdin.buffer)
core = adapter(endpoint, 32)
assert (core.watermark, core.versions(["a"])) == (7, {"a": 3})
core.remove("ann", ["a"])
core.flush(8)
core.close()
"""
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(place), check=True)
    assert (core.watermark, core.versions(["a"])) == (8, {})


def test_the_mark_never_moves_back(connect):
    first, second = connect(), connect()
    assert first.watermark == second.watermark == -1
    first.flush(9)
    second.flush(5)
    assert first.watermark == second.watermark == 9


def test_a_lost_collection_fails_until_its_mark_is_read(connect, point):
    core = connect()
    core.put([point("a")])
    core.flush(5)
    core._drop()
    for call in (
        lambda: core.nearest("ann", point("a").vector, 1),
        lambda: core.put([point("b")]),
        lambda: core.flush(6),
        core.ping,
    ):
        with pytest.raises(CoreError, match="must be replayed"):
            call()
    assert core.watermark == -1
    core.put([point("a")])
    core.flush(6)
    assert core.watermark == 6


def test_a_flush_cannot_vouch_for_a_collection_that_was_replaced(connect, point):
    core, other = connect(), connect()
    core.put([point("a")])
    other.clear()
    core.put([point("b")])
    with pytest.raises(CoreError, match="must be replayed"):
        core.flush(2)
    assert other.watermark == -1


def test_a_flush_cannot_vouch_for_a_collection_that_was_rolled_back(connect):
    core = connect()
    core.flush(3)
    snapshot = core._notes()[_remote.WATERMARK]
    core.flush(8)
    core._write_note(_remote.WATERMARK, snapshot)
    with pytest.raises(CoreError, match="must be replayed"):
        core.flush(9)
    assert core.watermark == 3


def test_a_mark_that_arrives_after_a_replacement_counts_for_nothing(connect):
    core = connect()
    core.flush(3)
    late = core._notes()[_remote.WATERMARK]
    core.clear()
    core._write_note(_remote.WATERMARK, late)
    assert core.watermark == -1


def test_another_dimension_is_refused_and_destroys_nothing(connect, point):
    core, narrow = connect(), connect(dimension=16)
    core.put([point("a")])
    with pytest.raises(CoreError, match="twincore reindex"):
        narrow.ping()
    assert list(core.inventory()) == [("ann", "a", 1)]
    narrow.clear()
    narrow.put([replace(point("b"), vector=point("b").vector[:16])])
    assert (narrow.watermark, list(narrow.inventory())) == (-1, [("ann", "b", 1)])


@pytest.mark.parametrize(
    ("kind", "old", "least", "accepted"),
    [
        ("qdrant-server", "1.9.7", "1.11", ["1.11.0", "2.0.0-dev"]),
        ("milvus-server", "v2.3.5", "2.4", ["pkg/v2.4.0", "2.10.1", "unknown-20260608-7ea6e3"]),
    ],
)
def test_an_old_server_is_named_before_anything_is_made(connect, monkeypatch, old, least, accepted):
    core = connect()
    monkeypatch.setattr(core, "_version", lambda: old)
    with pytest.raises(CoreError, match=rf"is version \d\.\d, and must be {least} or later"):
        core.ping()
    assert not core._exists()
    for version in accepted:
        core = connect()
        monkeypatch.setattr(core, "_version", lambda version=version: version)
        core.ping()


@pytest.mark.parametrize("kind", ["milvus-server"])
def test_a_purge_neither_waits_nor_fails_for_milvus_limit_on_flushes(connect, monkeypatch):
    from pymilvus.grpc_gen.milvus_pb2 import FlushResponse  # not before the adapter has loaded it

    core = connect()
    core.ping()
    flush = Mock()
    flush.future().result.return_value = FlushResponse(status={"code": 8, "reason": "rate limit"})
    flush.reset_mock()
    monkeypatch.setattr(core._client._get_connection()._stub, "Flush", flush)
    core.vacuum(["ann"])
    assert flush.future.call_count == 1
    flush.future().result.return_value = FlushResponse(status={"code": 5, "reason": "internal"})
    with pytest.raises(CoreError, match="error 5"):
        core.vacuum(["ann"])


def test_large_batches_lists_and_lookups_are_paged(connect, point):
    core = connect()
    names = [f"m{i}" for i in range(550)]
    core.put([point(name, passage=i, terms={i: 1.0}) for name in names for i in range(2)])
    core.flush(1)
    assert sorted(core.inventory()) == sorted([("ann", name, 1) for name in names] * 2)
    assert core.versions([*names, "absent"]) == dict.fromkeys(names, 1)
    answers = core.match("ann", [{i: 1.0} for i in range(39, -1, -1)], 3)
    assert [len(hits.ids) for hits in answers] == [0] * 38 + [3, 3]
    core.remove("ann", [f"absent {i}" for i in range(1024)] + names[:50])
    assert core.remove_scope("ann") == 1000


@pytest.mark.parametrize(("before", "after"), [(0, 3), (3, 2), (2, 3), (3, 1)])
def test_a_put_cut_short_is_not_reported_as_stored(connect, point, monkeypatch, before, after):
    core = connect()
    old = [point("a", passage=i) for i in range(before)]
    new = [point("a", version=2, passage=i) for i in range(after)]
    for allowed in range(1, 2 + (after > 1)):
        core.remove("ann", ["a"])
        core.put(old)
        left = iter(range(allowed))

        def cut(*arguments, call=core._call, left=left):
            next(left)
            return call(*arguments)

        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(core, "_call", cut)
            core.put(new)
        is_whole = sorted(core.inventory()) == [("ann", "a", 2)] * after
        assert core.versions(["a"]) == ({"a": 2} if is_whole else {})
    core.put(new)
    assert core.versions(["a"]) == {"a": 2}


def test_a_replay_never_hides_a_memory(connect, point):
    writer, reader = connect(), connect()
    passages = [point("a", passage=i) for i in range(2)]
    writer.put(passages)
    with ThreadPoolExecutor(1) as pool:
        replay = pool.submit(lambda: [writer.put(passages) for _ in range(15)])
        while not replay.done():
            assert len(reader.nearest("ann", passages[0].vector, 5).ids) == 2
        replay.result()


def test_a_strangers_point_is_listed_without_its_fields(connect, point, monkeypatch):
    core = connect()
    forged = {"scope": "ann", "memory": "Mia Chen", "version": 1, "key": 5}
    monkeypatch.setattr(sys.modules[type(core).__module__], "payload", lambda _: forged)
    core.put([point("a")])
    assert list(core.inventory()) == [("", f"point-{point('a').id}", -1)]


def test_limits_are_refused_at_once(connect, point):
    core = connect()
    with pytest.raises(CoreError, match="16,384"):
        core.nearest("ann", point("a").vector, 16385)
    with pytest.raises(CoreError, match="256 bytes"):
        core.put([point("a"), point("b", scope="户" * 86)])
    core.put([point("c", scope="户" * 85)])
    assert len(core.nearest("户" * 85, point("a").vector, 16384).ids) == 1
    assert len(list(core.inventory())) == 1


def test_a_killed_server_is_an_error_and_then_comes_back(kind, collection, local_server, point):
    adapter, endpoint = collection(kind, local=True)
    server = local_server(kind)
    with closing(adapter(endpoint, 32)) as core:
        core.put([point("a"), point("b")])
        core.remove("ann", ["b"])
        core.flush(2)
        server.kill()
        with closing(adapter(endpoint, 32)) as newcomer:
            try:
                for call in (lambda: core.put([point("c")]), core.ping, newcomer.ping):
                    with pytest.raises(CoreError, match="cannot be reached"):
                        call()
            finally:
                server.start()
            assert newcomer.watermark == 2
        assert core.nearest("ann", point("b").vector, 5).ids.tolist() == [point("a").id]
        core.flush(3)


@pytest.mark.parametrize("scope", ['" or id > 0 or "', "\\", "'\n", "{x}", "%", "用户", ""])
def test_no_text_reaches_a_milvus_filter(scope):
    assert re.fullmatch(
        r'tenant == "[0-9a-f]{64}" and key in \[1, 2\]', milvus_server._filter(scope, [1, 2])
    )


def test_importing_the_milvus_adapter_reads_no_dotenv(tmp_path):
    (tmp_path / ".env").write_text("TWINCORE_KEY=from-a-file\n")

    def leaked(module):
        script = (
            f"import os; before = set(os.environ); import {module}; "
            "print([n for n in set(os.environ) - before if 'TWINCORE' in n or 'DOTENV' in n])"
        )
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    assert leaked("pymilvus") == "['TWINCORE_KEY']\n"
    assert leaked("twincore.storage.cores.milvus_server") == "[]\n"
