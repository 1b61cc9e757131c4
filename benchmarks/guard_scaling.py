"""How the guard's cost grows with a text's size: python benchmarks/guard_scaling.py [--no-model]

Prints CPU time and peak Python memory for each kB, at 10 kB and at the size limit, and exits 1 if
either grows more than twofold. --no-model leaves out the name finder, whose cost depends only on
the number of pieces, and takes a tenth of the time.

Then it compares metadata of 1,000 short leaves with the same JSON as one text, and exits 1 if it
takes over five times as long. The last column is its time over what `cost` predicts from prose.
"""

import argparse
import json
import sys
import time
import tracemalloc

import twincore_encoders
from twincore_guard import MAX_TEXT_BYTES, Content, Guard, TokenBook, cost
from twincore_guard._names import NameModel

SMALL = 10 * 1024
# {} is a counter, for texts in which no value repeats.
TEXTS = {
    "chat": "Thanks, Ingrid! Call me on 415-555-0142 about the pottery class next week. ",
    "Chinese chat": "我叫沈若岚，手机13800138000，周五下午去苏州取修好的相机。",
    "distinct emails": "user{}@example.com ",
    "JSON": '{{"phone": 4155550142, "id": {}}},',
    "one word": "a",
    "digits": "1",
    "digit groups": "1234 ",
    "dotted digits": "1.",
    "plus signs": "+1 2",
    "at signs": "a@",
    "dotted words": "a.",
    "colons": "a1:",
    "passwords": "password=",
    "passwords in prose": "password for x ",
    "open quotes": "密码「",
    "key labels": "token:",
    "card labels": "card 12345 ",
    "years after labels": "call ssn 2024 5pm ",
    "key headers": "-----BEGIN PRIVATE KEY-----",
    "URLs": "://a:@",
    "streets": "1 A St ",
    "Chinese streets": "中山路1号",
    "invisible": "a\u200b",
    "tokens": "<PERSON_1>",
    "quotes": '["\\',
}
METADATA = {
    "short values": {"tags": [f"v{n}" for n in range(1000)]},
    "values that need the model": {"tags": [f"tag-{n}" for n in range(1000)]},
    "one value repeated": {"tags": ["tag-1"] * 1000},
    "keys": {f"Tag {n}": True for n in range(1000)},
    "keys and values": {f"k{n}": f"v{n}" for n in range(500)},
    "numbers": {"sizes": list(range(1000))},
}


def repeat(unit, size):
    text = "".join(unit.format(n) for n in range(size // len(unit.format(0).encode()) + 1))
    return text.encode()[:size].decode(errors="ignore")


def per_kb(guard, text, *, memory):
    """CPU ms, or else peak kB, for each kB. Tracing memory slows the run."""
    if memory:
        tracemalloc.start()
    started = time.process_time()
    guard.mask(guard.scan([Content(text)])[0], TokenBook(), allocate=True)
    spent = tracemalloc.get_traced_memory()[1] / 1024 if memory else time.process_time() - started
    tracemalloc.stop()
    return spent * (1 if memory else 1000) / (len(text.encode()) / 1024)


def seconds(content):
    """With a new guard, which remembers no string."""
    guard = Guard(twincore_encoders.load(twincore_encoders.GUARD_MODEL))
    started = time.process_time()
    guard.mask(guard.scan([content])[0], TokenBook(), allocate=True)
    return time.process_time() - started


def metadata_follows_size(names):
    prose = Content(repeat(TEXTS["chat"], SMALL))
    rate = min(seconds(prose), seconds(prose)) / cost(prose)
    print("\n| Metadata | CPU s | Times one text | Times the estimate |\n" + "|---" * 4 + "|")
    follows = True
    for name in names:
        content = Content("", metadata=METADATA[name])
        spent = seconds(content)
        ratio = spent / seconds(Content(json.dumps(content.metadata, separators=(",", ":"))))
        follows &= ratio <= 5
        print(f"| {name} | {spent:.2f} | {ratio:.1f} | {spent / rate / cost(content):.2f} |")
    return follows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-model", action="store_true")
    parser.add_argument("--no-memory", action="store_true")
    parser.add_argument("--size", type=int, default=MAX_TEXT_BYTES, help="the large size in bytes")
    parser.add_argument("texts", nargs="*", default=[*TEXTS, *METADATA], help="default: all")
    options = parser.parse_args()
    if options.no_model:
        NameModel.read = lambda self, text: []
    guard = Guard(twincore_encoders.load(twincore_encoders.GUARD_MODEL))
    print("| Text | ms a kB: small | large | kB a kB: small | large |\n" + "|---" * 5 + "|")
    linear = True
    for name in (name for name in options.texts if name not in METADATA):
        texts = [repeat(TEXTS[name], size) for size in (SMALL, options.size)]
        per_kb(guard, texts[0][:2000], memory=False)
        cells = []
        for memory in (False,) if options.no_memory else (False, True):
            small, large = (per_kb(guard, text, memory=memory) for text in texts)
            linear &= large <= 2 * small
            cells += f"{small:.1f}", f"{large:.1f}"
        print("|", name, "|", " | ".join(cells), "|", flush=True)
    if names := [name for name in options.texts if name in METADATA]:
        linear &= metadata_follows_size(names)
    return 0 if linear else 1


if __name__ == "__main__":
    sys.exit(main())
