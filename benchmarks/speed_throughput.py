"""Bulk import and 16 HTTP writers, against what the models alone sustain on all cores.

    python benchmarks/speed_throughput.py DATA/recall [--rounds 3] [--rows 600]

"The models alone" replays the very ONNX Runtime calls that the import made. The writers run on
the same cores as the server. Exits 1 if a target is missed.
"""

import http.client
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import model_passes
import workload

from twincore import Twincore
from twincore.interfaces.importing import run

WRITERS = 16


def import_file(memory: Twincore, path: Path, rows: int) -> None:
    """What `twincore import` does once it has started."""
    source = run.Source(path)
    run.check(source)
    if run.store(source, memory._transport, lambda _: None).stored != rows:
        sys.exit("The import left rows out.")


def post_all(url: str, key: str, writes: list[dict[str, Any]]) -> None:
    """Each writer has a connection and a user of its own, and sends one memory at a time."""
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    waiting = iter(writes)

    def writer(number: int) -> None:
        with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
            for write in waiting:
                body = json.dumps({**write, "user_id": f"{write['user_id']}-{number}"})
                connection.request("POST", "/v1/memories", body.encode(), headers)
                answer = connection.getresponse()
                if not json.load(answer).get("indexed"):
                    sys.exit(f"A write was answered with {answer.status}, and not indexed.")

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(writer, range(WRITERS)))


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=600)
    options = parser.parse_args()
    history = max(workload.histories(options.data, "locomo-*"), key=lambda h: len(h.turns))
    rates = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder, path = Path(scratch), Path(scratch) / "rows.jsonl"
        with (
            workload.served(folder / "server") as (url, key, _),
            Twincore.open(workload.settings_in(folder / "library")) as memory,
        ):
            # This creates the core's shards, which a deployment does once.
            with Twincore.connect(url, key) as client:
                client.remember_many({"text": "Hello", "user_id": f"first-{n}"} for n in range(128))
            for number in range(options.rounds):
                writes = history.writes(f"round-{number}")[: options.rows]
                path.write_text("".join(json.dumps(write) + "\n" for write in writes))
                with model_passes.watched() as passes:
                    taken = {"import": workload.seconds(import_file, memory, path, len(writes))}
                taken["models"] = workload.seconds(passes.replay)
                taken["http"] = workload.seconds(post_all, url, key, writes)
                for name, seconds in taken.items():
                    rates[name].append(len(writes) / seconds)

    table = workload.Table("Measure", "Twincore", "Against", "Ratio", "Target")
    models = statistics.median(rates["models"])
    for name, label in (("import", "Bulk import"), ("http", f"{WRITERS} HTTP writers")):
        rate = statistics.median(rates[name])
        table.row(
            label,
            f"{rate:.0f} a second",
            f"the models alone, {models:.0f} a second",
            f"{rate / models:.0%}",
            "at least 70%",
            met=rate >= 0.7 * models,
        )
    table.finish()


if __name__ == "__main__":
    main()
