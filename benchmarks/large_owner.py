"""A knowledge base of 100,000 passages against one of 1,000, and waking a user, on PostgreSQL.

    python benchmarks/large_owner.py DATA/recall [--passages 100000] [--starts 3] [--milvus URL]

Each passage is a memory of its own, which is the most work for the index. The small base is 1,000
real writes. The large one stores them again and again, each copy with a few words, metadata and a
vector of its own, so that no model runs. Every start is a new process, and the two take turns.
The cores are the tests' own, unless a Milvus server is named. Exits 1 if a target is missed. Linux
only, for the memory figure.
"""

import multiprocessing
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import workload
from support.cluster import Cluster
from support.deployment import Deployment
from support.tables import table_with, user_rule
from workload import seconds

from twincore.clock import system_clock
from twincore.engine import ranking
from twincore.engine.indexer import Indexer, scope_of
from twincore.operations.jobs import cooling, segments
from twincore.storage.database import chunks
from twincore.storage.owner import new_id
from twincore_guard._masked import _restore

SMALL, QUERIES = 1000, 20
FILTERS = {"ten": {"product": "p0-7"}, "a tenth": {"shelf": 3}}


def about(copy: int, number: int) -> dict[str, Any]:
    return {"product": f"p{copy}-{number // 10}", "shelf": number % 10}


def fill(site: Deployment, texts: Sequence[str], passages: int) -> None:
    with mock.patch.object(Indexer, "staging", autospec=True, side_effect=Indexer.staging) as seen:
        writes = [{"text": text, "metadata": about(0, n)} for n, text in enumerate(texts)]
        workload.store(site.memory, writes)
    service, chance = site.service, np.random.default_rng(0)
    core, caller = service.index.indexers["system"].core, service.operator()
    for copy in range(1, passages // SMALL):
        versions, points = [], []
        for number, (_, version, encoded) in enumerate(call.args for call in seen.call_args_list):
            stored = version.masked.stored()
            stored |= {"text": f"{stored['text']} Part {copy}.", "metadata": about(copy, number)}
            versions.append(replace(version, masked=_restore(stored), new_id=new_id()))
            vector = encoded.vectors[:1] + chance.normal(0, 0.02, encoded.vectors[:1].shape)
            own = ranking.Encoded((vector / np.linalg.norm(vector)).astype("f4"), encoded.terms[:1])
            points += ranking.points(scope_of(version.owner), versions[-1].id, 1, own)
        service.record(lambda commit, some=versions: [commit.put(caller, one) for one in some])
        for page in chunks(points):
            core._upsert(page)
    core.flush(site.size() - 2)
    core._client.flush(core._name)
    segments.keep(service)


def own_megabytes() -> float:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def start(folder: Path, server: Any, queries: Sequence[str]) -> dict[str, float]:
    """In milliseconds, but for the memory and the count of degraded answers."""
    began, degraded = time.perf_counter(), []
    with closing(Deployment(folder, system_clock, cluster=True, server=server)) as site:
        site.runtime.warm()

        found = {"start": 1000 * (time.perf_counter() - began)}

        def recall(query: str, **narrowed: Any) -> tuple[float, float]:
            """All of its time, and the part that is not the core's."""
            core, searching = site.service.index.indexers["system"].core, []
            search, began = type(core)._search, time.perf_counter()

            def timed(*asked: Any) -> Any:
                began, hits = time.perf_counter(), search(core, *asked)
                searching.append(time.perf_counter() - began)
                return hits

            core._search = timed
            answer = site.memory.recall(query, **narrowed)
            taken = time.perf_counter() - began
            degraded.append(answer.degraded or not answer.items)
            return 1000 * taken, 1000 * (taken - sum(searching))

        for name, asked, wanted in (
            ("first", queries[:1], {}),
            ("plain", queries[1:], {}),
            *((name, queries, wanted) for name, wanted in FILTERS.items()),
        ):
            times = zip(*(recall(query, filters=wanted) for query in asked), strict=True)
            found[name], found[f"own {name}"] = map(statistics.median, times)
        return found | {"memory": own_megabytes(), "degraded": sum(degraded)}


def compare_bases(
    table: workload.Table, cluster: Cluster, folder: Path, options: Any, queries: Sequence[str]
) -> None:
    turns = workload.histories(options.data, "locomo-*")
    texts = [write["text"] for one in turns for write in one.writes("")][:SMALL]
    milvus = {"milvus_url": options.milvus or cluster.milvus.url}
    bases = [(folder / n, replace(cluster.new_server(), **milvus)) for n in ("large", "small")]
    for (place, server), passages in zip(bases, (options.passages, SMALL), strict=True):
        with closing(Deployment(place, system_clock, server=server)) as site:
            fill(site, texts, passages)
    runs: list[list[dict[str, float]]] = [[], []]
    # The first round is not counted: it is the core's server that starts then.
    for _ in range(1 + options.starts):
        for base, done in zip(bases, runs, strict=True):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                done.append(pool.apply(start, (*base, queries)))
    large, small = (
        {name: statistics.median(run[name] for run in side[1:]) for name in side[0]}
        for side in runs
    )
    for name, label, most in (
        ("first", "First recall after a start", 2),
        ("plain", "A later recall", None),
        ("ten", "With an equality filter that ten pass", 3),
        ("a tenth", "With one that a tenth pass", 3),
        ("start", "The start itself", None),
    ):
        ratio, target = large[name] / small[name], f"at most {most}" if most else ""
        cells = f"{large[name]:,.0f} ms", f"{small[name]:,.0f} ms", f"{ratio:.2f}", target
        table.row(label, *cells, met=not most or ratio <= most)
        if (own := f"own {name}") in large:
            cells = (f"{side[own]:,.0f} ms" for side in (large, small))
            table.row("- of that, outside the core", *cells, f"{large[own] / small[own]:.2f}", "")
    more = large["memory"] - small["memory"]
    cells = f"{large['memory']:,.0f} MB", f"{small['memory']:,.0f} MB", f"{more:+,.0f} MB"
    table.row("The process's own memory", *cells, "at most +100 MB", met=more <= 100)
    degraded = [sum(run["degraded"] for run in side[1:]) for side in runs]
    table.row("Answers degraded or empty", *degraded, "", "none", met=not any(degraded))


def compare_waking(
    table: workload.Table, name: str, site: Deployment, options: Any, queries: Sequence[str]
) -> None:
    turns = workload.histories(options.data, "locomo-*")
    writes = [write for one in turns for write in one.writes("sleeper")][:SMALL]
    site.activate(table_with(user_rule(cold_after_days=1)))
    site.runtime.warm()
    importing = seconds(workload.store, site.memory, writes)
    site.run_jobs()
    before = [workload.recall(site.memory, query, "sleeper") for query in queries]
    site.clock.advance(days=1)
    cooling.cool(site.service)
    assert not list(site.service.index.indexers["user"].core.inventory())
    waking = seconds(site.memory.wake, "sleeper")
    same = before == [workload.recall(site.memory, query, "sleeper") for query in queries]
    cells = f"{waking:.2f} s", f"{importing:.1f} s", f"{waking / importing:.3f}", "at most 0.1"
    table.row(
        f"Waking 1,000 memories, against their import, {name}", *cells, met=10 * waking <= importing
    )
    table.row("The same results afterwards", "yes" if same else "no", "", "", "yes", met=same)


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--passages", type=int, default=100_000, help="with 0, only waking")
    parser.add_argument("--starts", type=int, default=3)
    parser.add_argument("--milvus", help="a server to use. It gets two collections")
    options = parser.parse_args()
    queries = workload.histories(options.data, "locomo-*")[0].queries()[:QUERIES]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(Cluster(folder))
        table = workload.Table("Measure", "Large", "Small", "Ratio", "Target")
        for name, server in (("embedded", None), ("on servers", cluster.new_server())):
            with closing(Deployment(folder / name, server=server)) as site:
                compare_waking(table, name, site, options, queries[:5])
        if options.passages:
            compare_bases(table, cluster, folder, options, queries)
    table.finish()


if __name__ == "__main__":
    main()
