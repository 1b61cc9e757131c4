"""What all four cores promise: the two embedded engines and the two servers."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from twincore.storage.cores import CoreError

pytestmark = pytest.mark.parametrize(
    "engine", ["qdrant", "milvus", "qdrant-server", "milvus-server"], indirect=True
)


def test_a_new_core_is_empty(core, point):
    assert core.watermark == -1
    assert len(core.nearest("ann", point("a").vector, 5).ids) == 0
    assert [len(hits.ids) for hits in core.match("ann", [{7: 1.0}], 5)] == [0]
    assert core.remove_scope("ann") == 0
    core.vacuum(["ann"])
    assert list(core.inventory()) == []


def test_dense_search_is_exact_and_ordered(core, point):
    points = [point(f"m{i}") for i in range(200)]
    core.put(points)
    query = point("query").vector
    expected = sorted(points, key=lambda p: -float(p.vector @ query))[:5]
    hits = core.nearest("ann", query, 5)
    assert hits.ids.tolist() == [p.id for p in expected]
    assert hits.scores == pytest.approx([p.vector @ query for p in expected], abs=2e-3)


def test_keyword_search_is_a_plain_inner_product(core, point):
    a, b = point("a", terms={1: 2.0, 2**32 - 3: 1.0}), point("b", terms={1: 0.5})
    core.put([a, b, point("no terms", terms={})])
    core.flush(1)
    core.put([point("later", terms={9: 1.0})])
    both, empty, unknown = core.match("ann", [{1: 1.0, 2**32 - 3: 3.0}, {}, {4: 1.0}], 10)
    assert (both.ids.tolist(), both.scores.tolist()) == ([a.id, b.id], [5.0, 0.5])
    assert len(empty.ids) == len(unknown.ids) == 0


def test_among_applies_before_the_limit(core, point):
    points = [point(f"m{i}", terms={7: i + 1.0}) for i in range(50)]
    core.put(points)
    among = [points[0].key]
    assert core.nearest("ann", points[9].vector, 1, among).ids.tolist() == [points[0].id]
    assert core.match("ann", [{7: 1.0}], 1, among)[0].ids.tolist() == [points[0].id]
    assert len(core.nearest("ann", points[9].vector, 1, []).ids) == 0
    assert len(core.match("ann", [{7: 1.0}], 1, [])[0].ids) == 0


# The first shares a Qdrant shard with ann.
@pytest.mark.parametrize("other", ["user-42", "*", '" or id > 0 or "', "../x", "用户", "\\", ""])
def test_scopes_never_meet(core, point, other):
    mine, theirs = point("a"), point("b", scope=other)
    core.put([mine, theirs])
    assert core.nearest(other, mine.vector, 5).ids.tolist() == [theirs.id]
    assert core.match(other, [{7: 1.0}], 5, [mine.key, theirs.key])[0].ids.tolist() == [theirs.id]
    core.remove(other, ["a"])
    assert core.remove_scope(other) == 1
    assert list(core.inventory()) == [("ann", "a", 1)]


def test_put_replaces_every_passage_and_can_be_repeated(core, point):
    core.put([point("a", passage=i) for i in range(3)])
    for _ in range(2):
        core.put([point("a", version=2, terms={8: 1.0})])
    assert list(core.inventory()) == [("ann", "a", 2)]
    assert [len(hits.ids) for hits in core.match("ann", [{7: 1.0}, {8: 1.0}], 5)] == [0, 1]


def test_removing_nothing_removes_nothing(core, point):
    core.put([point("a"), point("b"), point("b", passage=1)])
    core.remove("ann", [])
    core.remove("ann", ["never stored"])
    assert len(list(core.inventory())) == 3
    core.remove("ann", ["b"])
    assert list(core.inventory()) == [("ann", "a", 1)]


@pytest.mark.parametrize(
    "fault",
    [
        {"vector": np.full(32, np.nan, np.float32)},
        {"vector": np.ones(31, np.float32)},
        {"terms": {-1: 1.0}},
        {"terms": {2**32 - 1: 1.0}},
        {"terms": {1: float("nan")}},
        {"passage": -1},
    ],
)
def test_a_bad_point_refuses_the_whole_batch(core, point, fault):
    with pytest.raises(CoreError):
        core.put([point("good"), replace(point("bad"), **fault)])
    assert list(core.inventory()) == []


def test_reopening_keeps_points_and_the_flushed_mark(core, reopen, point):
    core.put([point("a")])
    core.flush(41)
    core.put([point("b")])
    core = reopen()
    assert core.watermark == 41
    assert sorted(core.inventory()) == [("ann", "a", 1), ("ann", "b", 1)]
    assert core.nearest("ann", point("b").vector, 1).ids.tolist() == [point("b").id]
    assert len(core.match("ann", [{7: 1.0}], 5)[0].ids) == 2


def test_writes_searches_flushes_and_vacuums_run_together(core, reopen, point):
    core.put([point("fixed")])
    done = threading.Event()

    def write(writer):
        for i in range(12):
            new = point(f"{writer}-{i}")
            core.put([new])
            assert core.nearest("ann", new.vector, 1).ids.tolist() == [new.id]
            assert point("fixed").id in core.match("ann", [{7: 1.0}], 100)[0].ids

    def upkeep():
        while not done.wait(0.01):
            core.vacuum(["ann"])
            core.flush(1)

    with ThreadPoolExecutor(4) as pool:
        background = pool.submit(upkeep)
        try:
            list(pool.map(write, range(3)))
        finally:
            done.set()
        background.result()
    assert len(list(reopen().inventory())) == 37


def test_clear_starts_over(core, point):
    core.put([point("a")])
    core.flush(3)
    core.clear()
    assert (core.watermark, list(core.inventory())) == (-1, [])
    core.put([point("b")])
    core.flush(1)
    assert (core.watermark, list(core.inventory())) == (1, [("ann", "b", 1)])


def test_a_closed_core_refuses(core, point):
    core.close()
    for call in (lambda: core.put([point("a")]), lambda: core.flush(1), core.clear):
        with pytest.raises(CoreError, match="closed"):
            call()
