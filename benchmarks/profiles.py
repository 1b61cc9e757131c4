"""How often the profile is right after a short, messy conversation.

    python benchmarks/profiles.py FOLDER [--show]

FOLDER holds JSON Lines. A line has `id`, `language`, `turns` (each with `speaker` and `text`), and
what the user's current, revealed facts are held to:

- `must`: lists of spellings. One of each list has to occur in some fact's value.
- `must_not`: none of these may occur in any.
- `must_not_say`: a `value` that may not occur under a relation of this `sense`.

A history is right if all three hold, and false if either of the last two fails. It is
"unmarked" if it is still false without the facts that are marked as doubted. `--show` prints the
wrong ones. Do not use it on `benchmarks/histories`, which is kept apart from tuning.
"""

import argparse
import json
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from twincore import Twincore


def profile_after(memory: Twincore, history: dict[str, Any]) -> list[tuple[str, str, bool]]:
    user = f"history-{history['id']}"
    for turn in history["turns"]:
        memory.remember(turn["text"], user_id=user, speaker=turn["speaker"], session_id="chat")
    facts = memory.profile(user_id=user, reveal=True, purpose="support").facts
    return [(f.relation, f.value.casefold(), f.doubted) for f in facts if f.subject == "user"]


def judge(
    history: dict[str, Any], facts: list[tuple[str, str, bool]]
) -> tuple[list[Any], list[str]]:
    """What is missing, and what is false."""

    def holds(words: str, sense: str = "") -> bool:
        senses = {"": "", "likes": ("likes", "favorite_"), "dislikes": "dislikes"}
        return any(r.startswith(senses[sense]) and words.casefold() in v for r, v, _ in facts)

    missing = [some for some in history.get("must", []) if not any(map(holds, some))]
    false = [words for words in history.get("must_not", []) if holds(words)]
    false += [n["value"] for n in history.get("must_not_say", []) if holds(n["value"], n["sense"])]
    return missing, false


def measure(memory: Twincore, folder: Path, *, show: bool) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for path in sorted(folder.glob("*.jsonl")):
        with path.open(encoding="utf-8") as file:
            for history in map(json.loads, file):
                facts = profile_after(memory, history)
                missing, false = judge(history, facts)
                _, unmarked = judge(history, [fact for fact in facts if not fact[2]])
                for group in ("all", history["language"]):
                    counts[group].update(seen=1, right=not (missing or false), false=bool(false))
                    counts[group].update(unmarked=bool(unmarked))
                if show and (missing or false):
                    said = [turn["text"] for turn in history["turns"]]
                    print(f"{said}\n    missing {missing}, false {false}, profile {facts}")
    for group, count in counts.items():
        names = ("right", "false", "unmarked")
        shares = (f"{n} {count[n]:d} ({count[n] / count['seen']:.1%})" for n in names)
        print(f"{group}: {count['seen']} histories,", ", ".join(shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    if not any(options.folder.glob("*.jsonl")):
        parser.error("no history was found")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TWINCORE_MASTER_KEY_FILE"] = str(Path(folder, "keys", "master.key"))
        with Twincore.open(Path(folder, "data")) as memory:
            measure(memory, options.folder, show=options.show)


if __name__ == "__main__":
    main()
