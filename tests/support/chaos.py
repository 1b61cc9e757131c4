"""A whole deployment as real processes, under load, with each part killed in turn."""

import itertools
import json
import os
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress

import httpx
from support.cluster import Process, environment, free_port, wait_until
from support.commands import TWINCORE, Commands
from support.deployment import http
from support.tables import table_with, user_rule
from support.workload import Expectation, work

from twincore import Twincore, TwincoreError

CLIENTS = 4
# Half a second, so users go cold and wake all the while. PyYAML would write it with an exponent.
TIERS = table_with(user_rule(cold_after_days="SOON")).replace("SOON", "0.000006")


class Fleet:
    """Two API processes, two workers and beat."""

    def __init__(self, cluster, folder, apis=2, workers=2):
        self.cluster, self.folder = cluster, folder
        self.twincore = Commands(folder)
        self.twincore.env |= environment(cluster.new_server())
        self.urls = [f"http://127.0.0.1:{free_port()}" for _ in range(apis)]
        self.apis = [
            self._process(f"api-{n}", "serve", "--port", url.rpartition(":")[2], url=url)
            for n, url in enumerate(self.urls)
        ]
        self.workers = [self._process(f"worker-{n}", "worker") for n in range(workers)]
        self.beat = self._process("beat", "beat")

    def _process(self, name, *arguments, url=None):
        def ready():
            with suppress(httpx.HTTPError):
                return not url or httpx.get(f"{url}/healthz", trust_env=False).is_success

        # Only `init` is given the owner's rights.
        settings = {k: v for k, v in self.twincore.env.items() if "OWNER" not in k}
        env = {**os.environ, **settings}
        return Process([TWINCORE, *arguments], self.folder / f"{name}.log", ready, env=env)

    def __enter__(self):
        self.twincore("init")
        with ExitStack() as stack:
            # They start together, so they also race to found the chain.
            for process in (*self.apis, *self.workers, self.beat):
                stack.callback(process.start().kill)
            for api in self.apis:
                api.wait()
            roles = ("--role", "agent", "curator", "officer", "--reveal")
            self.key = self.twincore.json("keys", "create", "load", *roles)["key"]
            self.clients = [stack.enter_context(self.connect(url)) for url in self.urls]
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def connect(self, url):
        return Twincore.connect(url, self.key, retries=0)

    def log_lines(self):
        lines = (line for api in self.apis for line in api.log.read_text().splitlines())
        return [json.loads(line) for line in lines if line.startswith("{")]


class _Alternating:
    """Sends each request to the next API process, as a load balancer would."""

    def __init__(self, clients):
        self._clients, self._turn = clients, 0

    def __getattr__(self, name):
        self._turn += 1
        return getattr(self._clients[self._turn % len(self._clients)], name)


def run(fleet, operations):
    """Return the counts of what was acknowledged, once all of it has been checked."""
    cluster, expected, lock = fleet.cluster, Expectation(), threading.Lock()
    finished, shared = threading.Event(), []
    _turn_tiers_on(fleet)

    def report(event):
        with lock:
            expected.hear(event)
        if event[0] == "failed":
            time.sleep(0.2)

    def acknowledged():
        return sum(expected.counts[kind] for kind in ("stored", "deleted", "erased", "recalled"))

    def users(name):
        memory, round_number = _Alternating(fleet.clients), 0
        while not finished.is_set():
            work(memory, f"{name}.{round_number}", report, steps=12)
            round_number += 1

    def knowledge():
        memory = _Alternating(fleet.clients)
        while not finished.wait(0.5):
            with suppress(Exception):
                shared.append(memory.remember(f"Shelf {len(shared)} holds the lentils").id)

    def returning():
        """Users who come back once they have gone cold."""
        memory, known = _Alternating(fleet.clients), deque()
        for number in itertools.takewhile(lambda _: not finished.wait(0.5), itertools.count()):
            with suppress(TwincoreError):
                user = f"back-{number}"
                known.append((user, memory.remember("Likes tea", user_id=user).id))
                if memory.trail(user_id=known[0][0], action="cool"):
                    user, id = known.popleft()
                    found = memory.recall("likes", user_id=user)
                    whole = found.degraded or [hit.id for hit in found] == [id]
                    report(("woken" if whole else "missed", user, None, None))
                    report(("stored", user, id, "Likes tea"))

    threads = [threading.Thread(target=users, args=(f"c{n}",)) for n in range(CLIENTS)]
    threads += [threading.Thread(target=knowledge), threading.Thread(target=returning)]
    victims = (fleet.workers[0], fleet.apis[0], cluster.redis, cluster.milvus, cluster.postgres)
    for thread in threads:
        thread.start()
    try:
        for number, victim in enumerate(victims, 1):
            _await_count(acknowledged, operations * number // (len(victims) + 1))
            victim.kill()
            time.sleep(1.5)
            victim.start()
            getattr(victim, "wait", lambda: None)()
        _await_count(acknowledged, max(operations, acknowledged() + 20))
        wait_until(lambda: expected.counts["woken"], "a cold user to come back")
    finally:
        finished.set()
        for thread in threads:
            thread.join()
    _check(fleet, expected, shared)
    return expected.counts, len(shared)


def _turn_tiers_on(fleet):
    with ExitStack() as stack:
        keys = (fleet.twincore.json("keys", "create", name, "--role", "reviewer") for name in "ab")
        author, other = (stack.enter_context(http(fleet.urls[0], one["key"])) for one in keys)
        proposal = author.post("/v1/rules/proposals", json={"table": TIERS, "reason": "a test"})
        address = f"/v1/rules/proposals/{proposal.json()['id']}"
        other.post(f"{address}/approve", json={}).raise_for_status()
        other.post(f"{address}/activate").raise_for_status()


def _await_count(count, goal):
    while (before := count()) < goal:
        wait_until(lambda: count() > before, "any request to succeed")


def _check(fleet, expected, shared):
    memory, twincore = fleet.clients[0], fleet.twincore
    # Only a worker can do this, so it shows that jobs still run after Redis and PostgreSQL fell.
    memory.remember("soon gone", user_id="last", ttl_seconds=1)
    wait_until(lambda: _answer(lambda: memory.trail(user_id="last", action="purge")), "a worker")
    wait_until(lambda: _is_settled(fleet), "the workers to finish what is owed")
    expected.check(memory)
    listed, cursor = set(), "0"
    while cursor:
        page = memory.list(limit=1000, cursor=cursor)
        listed, cursor = listed | {one.id for one in page}, page.next
    assert shared and set(shared) <= listed
    assert not memory.recall("where are the lentils?").degraded
    assert twincore.json("audit", "verify")["ok"]
    assert twincore.json("fsck")["faults"] == []


def _answer(ask):
    with suppress(Exception):
        return ask()


def _is_settled(fleet):
    ready = (httpx.get(f"{url}/readyz", trust_env=False, timeout=60).json() for url in fleet.urls)
    if any(answer["status"] != "ready" for answer in ready):
        return False
    if 'twincore_index_lag{core="user"} 0.0' not in httpx.get(f"{fleet.urls[0]}/metrics").text:
        return False
    return not fleet.twincore.json("requests", "list", "--status", "pending")["items"]
