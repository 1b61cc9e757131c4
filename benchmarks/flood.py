"""Another key's recall and an erasure, on an idle server and while one key floods it.

    python benchmarks/flood.py DATA/recall [--seconds 90] [--batches] [--rude]

The flood is 44 connections that send writes of 512 KiB, or with --batches batches of 4 MiB. Each
sends again when it is answered, after the pause that `Retry-After` asks for unless --rude. The
clients run on the same cores as the server. Exits 1 if a target is missed.
"""

import http.client
import itertools
import json
import multiprocessing
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import workload

from twincore import Twincore
from twincore.schemas.fields import MAX_TEXT_BYTES

CONNECTIONS = 44
TURNS_OF_ERASED = 20


def flood(url: str, key: str, path: str, body: bytes, rude: bool, answers: Any) -> None:
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def send() -> None:
        while True:
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            with closing(connection), suppress(OSError):
                connection.request("POST", path, body, headers)
                answer = connection.getresponse()
                answer.read()
                with answers.get_lock():
                    answers[{201: 0, 429: 1}.get(answer.status, 2)] += 1
                time.sleep(0 if rude else int(answer.getheader("Retry-After", "0")))

    for _ in range(CONNECTIONS):
        threading.Thread(target=send).start()


def measure(
    agent: Twincore, officer: Twincore, queries: list[str], users: list[str], seconds: float
) -> tuple[float, float]:
    """Recall p95 and the median erasure, in ms. Recalls come at random moments, four a second."""
    chance, recalls, erasures = random.Random(0), [], []
    asked = itertools.cycle(queries)
    for user in users:
        until = time.monotonic() + seconds / len(users)
        while time.monotonic() < until:
            time.sleep(chance.uniform(0.1, 0.4))
            recalls.append(workload.seconds(workload.recall, agent, next(asked), "reader"))
        time.sleep(chance.uniform(0.1, 0.4))
        start = time.perf_counter()
        if officer.erase(user).status != "completed":
            sys.exit("An erasure was not completed.")
        erasures.append(time.perf_counter() - start)
    return workload.milliseconds(recalls, 95), 1000 * statistics.median(erasures)


def new_key(folder: Path, role: str) -> str:
    command = [Path(sys.executable).with_name("twincore"), "--data", folder / "data", "keys"]
    made = subprocess.check_output([*command, "create", role, "--role", role, "--json"])
    return json.loads(made)["key"]


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--batches", action="store_true")
    parser.add_argument("--rude", action="store_true")
    options = parser.parse_args()
    histories = workload.histories(options.data, "locomo-*")
    said = "\n".join(f"{t['speaker']}: {t['text']}" for one in histories for t in one.turns)
    text = (said * 2).encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
    write = {"user_id": "flood", "text": text}
    path, body = "/v1/memories", write
    if options.batches:
        path, body = "/v1/memories/batch", {"items": [write] * 8}

    with tempfile.TemporaryDirectory() as name, workload.served(Path(name)) as (url, flooder, pid):
        agent = Twincore.connect(url, new_key(Path(name), "agent"), retries=0)
        officer = Twincore.connect(url, new_key(Path(name), "officer"), retries=0)
        users, queries = [f"erased-{n}" for n in range(30)], histories[0].queries()
        workload.store(agent, histories[0].writes("reader"))
        workload.store(agent, [w for u in users for w in histories[1].writes(u)[:TURNS_OF_ERASED]])
        workload.recall(agent, queries[0], "reader")
        idle = measure(agent, officer, queries, users[::2], options.seconds / 3)

        context = multiprocessing.get_context("spawn")
        answers = context.Array("i", 3)
        given = (url, flooder, path, json.dumps(body).encode(), options.rude, answers)
        flooding = context.Process(target=flood, args=given, daemon=True)
        flooding.start()
        try:
            time.sleep(2)
            busy = measure(agent, officer, queries, users[1::2], options.seconds)
        finally:
            flooding.kill()
        status = Path(f"/proc/{pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    table = workload.Table("Measure", "Idle", "Flooded", "Ratio", "Target")
    for what, before, after, most in zip(
        ("Recall p95", "Erasure"), idle, busy, (3, 2), strict=True
    ):
        ratio = after / before
        table.row(
            what, f"{before:.1f} ms", f"{after:.1f} ms", f"{ratio:.2f}", most, met=ratio <= most
        )
    table.row("Peak memory", "", f"{peak:,.0f} MB", "", "1,200 MB", met=peak < 1200)
    stored, refused, failed = answers.get_obj()
    table.row("The flood", "", f"{stored} stored, {refused} refused, {failed} failed", "", "")
    table.finish()


if __name__ == "__main__":
    main()
