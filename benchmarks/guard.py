"""The guard's accuracy: python benchmarks/guard.py DATA [--tuning] [--presidio] [--errors SET]

DATA holds pii/. Prints a Markdown table, and exits 1 if a target is missed.
--tuning scores the part of each set on which thresholds are chosen, and not the part for reports.
--presidio adds stock Presidio on the English sets, and needs spaCy's en_core_web_lg.
--errors lists what went wrong in the tuning part of one set.
"""

import argparse
import sys
import time
import unicodedata
from collections import Counter
from pathlib import Path

import twincore_encoders
from twincore_guard import Content, Guard, TokenBook

sys.path.insert(0, str(Path(__file__).parents[1] / "training" / "name_finder"))
import labelled

# In per cent: the least recall, the most things lost and the most texts damaged.
TARGETS = {
    "en_support": (97, 3, 4),
    "en_bookings": (99, 1, 2),
    "en_assistant": (None, 6, 1),
    "en_handbook": (None, None, 4),
    "en_questions": (None, None, 1),
    "zh_travel": (None, 3, 1),
    "en_web": (93, 9, 7),
    "de_news": (93, 6, 9),
    "en_synth": (None, None, None),
    "en_wnut17": (None, None, None),
    "en_btc": (None, None, None),
    "zh_weibo": (None, None, None),
}
DIRECT = {"person", "PER", "PER.NAM", "PERSON", "NAMED_ID", "EMAIL_ADDRESS", "PHONE_NUMBER"}
DIRECT |= {"CREDIT_CARD", "IBAN_CODE", "US_SSN", "US_DRIVER_LICENSE", "IP_ADDRESS"}
DIRECT |= {"STREET_ADDRESS", "BIRTH_DATE"}
THINGS = {"KEEP", "LOC", "ORG", "location", "product", "corporation", "creative-work"}
THINGS |= {"GPE.NAM", "LOC.NAM", "ORG.NAM"}
# These sets leave most @handles unlabelled.
TWEETS = ("en_wnut17", "en_btc")
MEASURES = ("missed", "lost", "damaged")


def is_handle(text, start):
    return text[start] == "@" or text[:start].rstrip().endswith("@")


def counts(character):
    return not character.isspace() and unicodedata.category(character)[0] != "P"


def judge(name, row, found):
    """Each thing that counts in one text: its measure, whether it went wrong, and its words."""
    text = row["text"]
    masked = {at for start, end in found for at in range(start, end)}
    for span in row["spans"]:
        start, end, kind = span["start"], span["end"], span["type"]
        if kind in DIRECT and not (kind == "PER" and is_handle(text, start)):
            left = any(counts(text[at]) and at not in masked for at in range(start, end))
            yield "missed", left, text[start:end]
        elif kind in THINGS:
            yield "lost", not masked.isdisjoint(range(start, end)), text[start:end]
    stray = [
        text[start:end]
        for start, end in found
        if not any(start < span["end"] and span["start"] < end for span in row["spans"])
        and not (name in TWEETS and is_handle(text, start))
    ]
    yield "damaged", bool(stray), ", ".join(stray)


def score(name, rows, found):
    """Recall, things lost and texts damaged in per cent, and how many there were of each."""
    judged = [each for pair in zip(rows, found, strict=True) for each in judge(name, *pair)]
    total = Counter(measure for measure, _, _ in judged)
    wrong = Counter(measure for measure, failed, _ in judged if failed)
    wrong["missed"] = total["missed"] - wrong["missed"]
    shares = [100 * wrong[each] / total[each] if total[each] else None for each in MEASURES]
    return shares, [total[each] for each in MEASURES]


def meets(shares, targets):
    pairs = zip(shares, targets, (-1, 1, 1), strict=True)
    return all(target is None or sign * share <= sign * target for share, target, sign in pairs)


def cell(figures, form=".1f"):
    return " / ".join("-" if figure is None else format(figure, form) for figure in figures)


def mask(guard, text):
    (scan,) = guard.scan([Content(text)])
    return guard.mask(scan, TokenBook(), allocate=True)


def ranges(masked):
    return [(finding.start, finding.end) for finding in masked.findings]


def stock_presidio():
    import tldextract
    from presidio_analyzer import AnalyzerEngine

    # Its email check would otherwise fetch the public suffix list.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    engine = AnalyzerEngine()
    return lambda text: [(result.start, result.end) for result in engine.analyze(text, "en")]


def in_turns(texts, *finders):
    """Each finder's answers and CPU ms a text. They take turns, so that load affects all alike."""
    answers, spent = [[] for _ in finders], [0.0] * len(finders)
    for first in range(0, len(texts), 50):
        for at, find in enumerate(finders):
            started = time.process_time()
            answers[at] += map(find, texts[first : first + 50])
            spent[at] += time.process_time() - started
    return answers, [1000 * seconds / len(texts) for seconds in spent]


def sets(data, part):
    found = {name: labelled.public(data / "pii", name, part) for name in TARGETS}
    return found | {f"written_{each}": labelled.written(each, part) for each in labelled.LANGUAGES}


def table(guard, peers, data):
    print("| Set | Names / things / texts | Recall / lost / damaged | Target ", end="")
    print("| Changed when masked again | CPU ms | Presidio | CPU ms |\n" + "|---" * 8 + "|")
    met = True
    for name, rows in data.items():
        others = peers if name.startswith("en_") else []
        texts = [row["text"] for row in rows]
        (ours, *theirs), times = in_turns(texts, lambda text: mask(guard, text), *others)
        shares, sizes = score(name, rows, map(ranges, ours))
        targets = TARGETS.get(name, (None, None, None))
        changed = sum(mask(guard, each.text).text != each.text for each in ours if each.findings)
        cells = [name, cell(sizes, "d"), cell(shares), cell(targets, "g"), changed]
        cells.append(f"{times[0]:.1f}")
        cells += [cell(score(name, rows, *theirs)[0]), f"{times[1]:.1f}"] if others else ["", ""]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        met &= meets(shares, targets)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--presidio", action="store_true")
    parser.add_argument("--errors", metavar="SET")
    options = parser.parse_args()
    data = sets(options.data, "tune" if options.tuning or options.errors else "report")
    guard = Guard(twincore_encoders.load(twincore_encoders.GUARD_MODEL))
    if options.errors:
        for row in data[options.errors]:
            for measure, failed, words in judge(
                options.errors, row, ranges(mask(guard, row["text"]))
            ):
                if failed:
                    print(f"{measure}: {words!r} in {row['text'][:200]!r}")
        return 0
    peers = [stock_presidio()] if options.presidio else []
    # Patterns are compiled on first use.
    for rows in data.values():
        in_turns([row["text"] for row in rows[:20]], lambda text: mask(guard, text), *peers)
    return 0 if table(guard, peers, data) else 1


if __name__ == "__main__":
    sys.exit(main())
