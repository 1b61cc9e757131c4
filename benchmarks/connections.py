"""Many requests at once, on several API processes that share one default PostgreSQL server.

python benchmarks/connections.py [--processes 4] [--at-once 200] [--rounds 3]

Half are recalls and half are writes, and none is retried. Both databases are on the one server,
with `fsync` on and `max_connections=100`. It exits with 1 if a call fails except as `overloaded`.
"""

import argparse
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psycopg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chaos import Fleet
from support.cluster import Cluster

USERS = 50
TURN = "I spoke to Mia Chen about trip {}, and she would rather take the early train on Friday."
OPEN = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'twincore'"


def send(client: httpx.Client, url: str, number: int, *, write: bool) -> str:
    """What became of one request."""
    path, body = "/v1/recall", {"query": "which train?"}
    if write:
        path, body = "/v1/memories", {"text": TURN.format(number)}
    try:
        answer = client.post(url + path, json={**body, "user_id": f"user-{number // 2 % USERS}"})
    except httpx.HTTPError as error:
        return f"failed ({type(error).__name__})"
    given = answer.json()
    if answer.is_success:
        if write:
            return "stored" if given["indexed"] else "stored, to be indexed"
        return "recalled in part" if given["degraded"] else "recalled"
    if given["code"] == "overloaded" and "Retry-After" in answer.headers:
        return "overloaded"
    return f"failed ({given['code']})"


def most_connections(url: str, finished: threading.Event) -> int:
    most = 0
    with psycopg.connect(url, autocommit=True) as connection:
        while not finished.wait(0.05):
            most = max(most, connection.execute(OPEN).fetchall()[0][0])
    return most


def main(processes: int, at_once: int, rounds: int) -> int:
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster(Path(name), max_connections=100) as cluster,
        Fleet(cluster, Path(name), apis=processes, workers=1) as fleet,
        httpx.Client(
            headers={"Authorization": f"Bearer {fleet.key}"},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            timeout=300,
            trust_env=False,
        ) as client,
        ThreadPoolExecutor(at_once + 1) as pool,
    ):
        assert cluster.postgres.sql("SHOW fsync") == [("on",)]
        for user in range(USERS):
            send(client, fleet.urls[user % processes], 2 * user, write=True)
        together, finished = threading.Barrier(at_once), threading.Event()

        def one(number: int) -> str:
            together.wait()
            return send(client, fleet.urls[number // 2 % processes], number, write=number % 2 == 0)

        watching = pool.submit(
            most_connections, cluster.postgres.url("admin", "postgres"), finished
        )
        outcomes, began = Counter[str](), time.monotonic()
        try:
            for first in range(0, rounds * at_once, at_once):
                outcomes.update(pool.map(one, range(first, first + at_once)))
        finally:
            finished.set()
        seconds = time.monotonic() - began
        most = watching.result()
    failed = sum(count for outcome, count in outcomes.items() if outcome.startswith("failed"))
    print(f"{processes} API processes and a worker; {rounds} × {at_once} requests at once")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    print(f"{failed} failed in {seconds:.0f} s, with at most {most} connections open")
    return 1 if failed else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--at-once", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    sys.exit(main(**vars(parser.parse_args())))
