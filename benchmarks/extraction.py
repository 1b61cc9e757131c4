"""What the default extractor takes from conversations that others wrote, and what that costs.

    python benchmarks/extraction.py FOLDER [--only GLOB] [--show]

FOLDER holds conversations as JSON files with `turns`, each with `speaker` and `text`, or posts as
JSON Lines with `text`. They are masked first, as in a write. `--show` prints every fact with its
sentence, so that it can be judged.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import twincore_encoders
from twincore.operations.memory import derive, extractor
from twincore_guard import Content, Guard, TokenBook


def turns_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(map(json.loads, file)) if path.suffix == ".jsonl" else json.load(file)["turns"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*.json")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    guard = Guard(twincore_encoders.load(twincore_encoders.GUARD_MODEL))
    counts: Counter[str] = Counter()
    guarding = extracting = 0.0
    for path in sorted(options.folder.glob(options.only)):
        book = TokenBook()
        for turn in turns_of(path):
            start = time.process_time()
            (scan,) = guard.scan([Content(turn["text"], turn.get("speaker"))])
            masked = guard.mask(scan, book, allocate=True)
            middle = time.process_time()
            found = extractor.extract(masked.text)
            guarding += middle - start
            extracting += time.process_time() - middle
            counts["turns"] += 1
            for relation, begin, end, effect in found if derive.subject_of(masked) else ():
                counts["facts"] += 1
                counts[relation] += 1
                if options.show:
                    around = masked.text[max(0, begin - 50) : end + 30]
                    print(f"{effect} {relation}: {masked.text[begin:end]} | {around!r}")
    if not counts:
        parser.error("no conversation was found")
    print(dict(counts.most_common()))
    print(f"{1e6 * extracting / counts['turns']:.0f} µs of CPU a turn,", end=" ")
    print(f"{extracting / guarding:.2%} of the guard's")


if __name__ == "__main__":
    main()
