"""Replay a long task with real tool output, and compare its context with its full history.

    python benchmarks/context.py [--budget 4000] [--tokenizer openai-community/gpt2]
    python benchmarks/context.py --growth

The tools are this project's own tests, searches and file reads, so run it in a git checkout.
Sizes are counted twice: by Twincore's estimate, and by a real model's tokenizer.

`--growth` instead compares the CPU time of each read for users with little and with much stored.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from twincore import Twincore
from twincore.engine import tokens

ROOT = Path(__file__).parents[1]
CONSTRAINT = "Never change the format of the ledger's headers."
QUERY = "What is left to check, and what must not change?"
TESTS = ("routing/test_decide", "routing/test_diff", "routing/test_replay", "audit/test_csv")
NAMES = (
    *("require_current", "is_held", "owe_purge", "commit.note", "Refusal(", "check_labels"),
    *("work_is_owed", "seal_key", "has_withdrawn", "value_uses", "first_entry", "log_header"),
    *("is_among", "finish_shreds", "destroy_memory_bodies", "a_name_that_is_nowhere"),
)
FILES = ("catalogue", "decay", "filters", "idempotency", "locks", "lookup", "screening", "write")


def commands() -> Iterator[list[str]]:
    for test in TESTS:
        yield ["python", "-m", "pytest", "-v", "-p", "no:cacheprovider", f"tests/{test}.py"]
    for name in NAMES:
        yield ["git", "grep", "-nF", name, "--", "platform", "audit"]
        yield ["git", "grep", "-cF", name, "--", "tests"]
    for name in FILES:
        yield ["git", "show", f"HEAD:platform/twincore/memory/{name}.py"]
        yield ["git", "log", "--format=%s", "--stat", "--", f"platform/twincore/memory/{name}.py"]


def replay(memory: Twincore) -> tuple[list[str], dict[str, str]]:
    """The history that an agent would keep, and each step's output by id."""
    history, outputs = [CONSTRAINT], {}
    memory.remember(CONSTRAINT, user_id="u", session_id="s", speaker="user", anchor="constraint")
    for command in commands():
        program = sys.executable if command[0] == "python" else command[0]
        done = subprocess.run([program, *command[1:]], cwd=ROOT, capture_output=True, text=True)
        action, output = " ".join(command), done.stdout + done.stderr
        turn = f"Next I will run {action}."
        memory.remember(turn, user_id="u", session_id="s", speaker="assistant")
        step = memory.offload(
            output,
            action=action,
            status="failed" if done.returncode else "done",
            user_id="u",
            session_id="s",
        )
        history += [turn, output]
        outputs[step.id] = output
    return history, outputs


@contextmanager
def empty_memory() -> Iterator[Twincore]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TWINCORE_MASTER_KEY_FILE"] = f"{folder}/keys/master.key"
        with Twincore.open(f"{folder}/data") as memory:
            yield memory


def fill(memory: Twincore, kind: str, count: int, user: str) -> None:
    for n in range(count):
        if kind == "steps":
            memory.offload(f"{n} rows", action=f"query {n}", user_id=user, session_id="s")
        elif kind == "facts":
            memory.add_fact("likes" if n % 2 else f"topic_{n}", f"item {n}", user_id=user)
        else:
            memory.remember(f"Train {n} is late again.", user_id=user, session_id="s")


def cpu_milliseconds(calls: list[Callable[[], object]]) -> list[float]:
    """The median of each. They take turns, so that a busy machine slows them alike."""
    spent: list[list[float]] = [[] for _ in calls]
    for _ in range(15):
        for call, times in zip(calls, spent, strict=True):
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
    return [1000 * statistics.median(times) for times in spent]


def growth(memory: Twincore, budget: int) -> int:
    context = partial(memory.context, QUERY, budget=budget, session_id="s")
    cases: dict[str, tuple[tuple[int, ...], partial[Any]]] = {
        "steps": ((20, 200), partial(memory.steps, limit=1, session_id="s")),
        "facts": ((40, 400, 2000), partial(memory.facts, limit=1)),
        "turns": ((40, 400), partial(memory.scenes, limit=1)),
    }
    for kind, (counts, first_page) in cases.items():
        for count in counts:
            fill(memory, kind, count, f"{kind}{count}")
        for read in (first_page, context):
            times = cpu_milliseconds([partial(read, user_id=f"{kind}{n}") for n in counts])
            shown = (
                f"{n:,}: {t:.1f} ms ({t / times[0]:.2f})"
                for n, t in zip(counts, times, strict=True)
            )
            print(f"{read.func.__name__}() by {kind}:", ", ".join(shown), flush=True)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, help="4000, or 500 with --growth")
    parser.add_argument("--growth", action="store_true", help="time reads as the data grows")
    parser.add_argument("--tokenizer", default="openai-community/gpt2")
    parser.add_argument("--show", action="store_true", help="print the context")
    options = parser.parse_args()
    if options.growth:
        with empty_memory() as memory:
            return growth(memory, options.budget or 500)
    model = Tokenizer.from_file(hf_hub_download(options.tokenizer, "tokenizer.json"))
    with empty_memory() as memory:
        history, outputs = replay(memory)
        context = memory.context(QUERY, budget=options.budget or 4000, user_id="u", session_id="s")
        roomy = memory.context(QUERY, budget=10**6, user_id="u", session_id="s")
        cited = [one for c in context.citations if c.kind == "step" for one in c.ids]
        stored = {one: memory.get(one, reveal=True, purpose="benchmark").text for one in cited}

    if options.show:
        print(context.text, end="\n\n")
    full, saved = "\n".join(history), []
    counters: dict[str, Callable[[str], int]] = {
        "estimate": tokens.count,
        options.tokenizer: lambda text: len(model.encode(text).ids),
    }
    for name, count in counters.items():
        whole, kept, unbounded = count(full), count(context.text), count(roomy.text)
        saved.append(1 - kept / whole)
        print(f"{name}: history {whole:,}, context {kept:,} ({saved[-1]:.1%} fewer),", end=" ")
        print(f"with no budget {unbounded:,} ({1 - unbounded / whole:.1%} fewer)")
    exact = sum(stored.get(one) == output for one, output in outputs.items())
    redacted = sum(stored[one] != outputs[one] and "<SECRET>" in stored[one] for one in stored)
    print(f"{len(outputs)} steps: {exact} come back exactly, {redacted} with something redacted")
    print(f"the constraint from step 1 is there: {CONSTRAINT in context.text}")
    reachable = exact + redacted == len(outputs)
    return int(not (min(saved) >= 0.7 and reachable and CONSTRAINT in context.text))


if __name__ == "__main__":
    sys.exit(main())
