"""What the gateway adds to the time to the first token, and how that grows in a conversation.

    python benchmarks/gateway.py [--conversations 10]

Each conversation has 50 turns, and resends its history. The upstream is on loopback and answers at
once. The gateway's cost is the time to the first word through it, less that time without it. At
each turn a second user with the same memories pays for `mask` of the new message and `context`.
One more turn brings an address that is new, which has to be looked for in the whole history.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import httpx
from workload import seconds, served

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.upstream import Says, recording_upstream

TURNS = 50
SYSTEM = "You are a travel agent. Answer briefly, and confirm every change before you make it."
NAMES = ("Mia Chen", "Noor Haddad", "Tom Becker", "Ana Souza", "Ravi Patel")
PLACES = ("Lisbon", "Osaka", "Denver", "Nairobi", "Oslo", "Lima", "Hanoi", "Perth")
WANTS = ("a quiet hotel", "a night train", "a rental car", "a window seat", "a late check-out")


def question(rng: random.Random) -> str:
    return (
        f"I travel to {rng.choice(PLACES)} with {rng.choice(NAMES)} for {rng.randrange(2, 30)} "
        f"days. Can you find {rng.choice(WANTS)} for under {rng.randrange(90, 900)} euros? Send "
        f"the offer to trip{rng.randrange(3)}@example.com."
    )


def reply(rng: random.Random) -> str:
    return (
        f"Certainly. I found {rng.choice(WANTS)} in {rng.choice(PLACES)} at "
        f"{rng.randrange(90, 900)} euros, which can be cancelled until the day before. I will "
        "send the offer to <EMAIL_ADDRESS_1>. Shall I hold it for you meanwhile?"
    )


def first_word(http: httpx.Client, url: str, body: Any, headers: dict[str, str]) -> float:
    start = time.perf_counter()
    with http.stream("POST", f"{url}/chat/completions", json=body, headers=headers) as answer:
        lines = answer.raise_for_status().iter_lines()
        next(line for line in lines if '"content"' in line)
        taken = time.perf_counter() - start
        list(lines)
    return taken


def main(conversations: int) -> None:
    rng = random.Random(0)
    added: dict[int, list[float]] = defaultdict(list)
    parts: list[float] = []
    with recording_upstream() as upstream, tempfile.TemporaryDirectory() as folder:
        serving = served(Path(folder), TWINCORE_UPSTREAM_URL=upstream.url)
        with serving as (url, key, _), httpx.Client(timeout=120) as http:

            def post(path: str, **body: object) -> Any:
                headers = {"Authorization": f"Bearer {key}"}
                return http.post(url + path, json=body, headers=headers).raise_for_status().json()

            # The first conversation is short, and only warms the server up.
            for number in range(conversations + 1):
                user, twin = f"user-{number}", {"user_id": f"twin-{number}"}
                earlier = [text for _ in range(25) for text in (question(rng), reply(rng))]
                for one in (user, twin["user_id"]):
                    post("/v1/memories/batch", items=[{"text": t, "user_id": one} for t in earlier])
                headers = {"Authorization": f"Bearer {key}", "Twincore-User": user}
                messages = [{"role": "system", "content": SYSTEM}]
                for turn in range(1, (TURNS + 1 if number else 3) + 1):
                    asked, said = question(rng), reply(rng)
                    asked += " Copy guest@example.org." * (turn > TURNS)
                    upstream.answer = Says(said)
                    messages.append({"role": "user", "content": asked})
                    body = {"model": "m", "messages": messages, "stream": True}
                    direct = first_word(http, upstream.url, body, {})
                    through = first_word(http, f"{url}/v1", body, headers)
                    filled = said.replace("<EMAIL_ADDRESS_1>", "trip0@example.com")
                    messages.append({"role": "assistant", "content": filled})
                    upstream.got.clear()

                    # Other words, so that no cache of the first user's serves the second.
                    asked = question(rng)
                    masking = seconds(post, "/v1/mask", text=asked, **twin)
                    context = seconds(post, "/v1/context", query=asked, budget=1000, **twin)
                    items = [{"text": text, **twin} for text in (asked, said)]
                    post("/v1/memories/batch", items=items)
                    if number:
                        added[turn].append(through - direct)
                        parts.append(masking + context)

    whole, baseline = median(t for times in added.values() for t in times), median(parts)
    second, last = median(added[2]), median(added[TURNS])
    print(f"The gateway adds {1000 * whole:.1f} ms; mask and context take {1000 * baseline:.1f} ms")
    print(f"  ratio {whole / baseline:.2f} (the target is at most 1.3)")
    print(f"Turn {TURNS} adds {1000 * last:.1f} ms; turn 2 adds {1000 * second:.1f} ms")
    print(f"  ratio {last / second:.2f} (the target is at most 1.5)")
    new = median(added[TURNS + 1])
    print(f"A new value after turn {TURNS} adds {1000 * new:.1f} ms")
    print(f"  ratio to turn 2 {new / second:.2f} (the target is at most 1.5)")
    sys.exit(whole > 1.3 * baseline or max(last, new) > 1.5 * second)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=10)
    main(parser.parse_args().conversations)
