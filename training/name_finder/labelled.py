"""Read the labelled text, and say which part of it is for what.

Weights are fitted on the "fit" part and thresholds are chosen on the "tune" part. Figures are
reported on the "report" part, which neither has seen.
"""

import json
import re
from pathlib import Path

SENTENCES = Path(__file__).parent / "sentences"
LANGUAGES = ("en", "zh", "de", "fr", "es", "it", "nl")
# The only real text in any of the five other languages, so it stands in for them all.
_NEVER_FITTED = "de_news"
_MARK = re.compile(r"\{@(?P<STREET_ADDRESS>[^{}<>]+)\}|\{(?P<PER>[^{}<>]+)\}|<(?P<KEEP>[^{}<>]+)>")


def public(folder: Path, name: str, part: str) -> list[dict]:
    """The second half of a set's dev file is reported on. The first half is for tuning, but for
    two thirds of it where the set has no training file."""
    train, dev = (_rows(folder / f"{name}_{split}.jsonl") for split in ("train", "dev"))
    first, second = dev[: len(dev) // 2], dev[len(dev) // 2 :]
    if part == "report":
        return second
    if train or name == _NEVER_FITTED:
        return _but_each(10, train) if part == "fit" else train[::10] + first
    return _but_each(3, first) if part == "fit" else first[::3]


def written(language: str, part: str) -> list[dict]:
    """Model-written and model-labelled: {a person}, <another named thing>, {@an address}."""
    lines = (SENTENCES / f"{language}.txt").read_text(encoding="utf-8").splitlines()
    chosen = {
        "fit": [line for index, line in enumerate(lines) if index % 16 > 2],
        "tune": lines[::16],
        "report": lines[1::16] + lines[2::16],
    }
    return [_unmark(line.replace("\\n", "\n")) for line in chosen[part]]


def _rows(path: Path) -> list[dict]:
    lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
    return [json.loads(line) for line in lines if line]


def _but_each(step: int, rows: list[dict]) -> list[dict]:
    return [row for index, row in enumerate(rows) if index % step]


def _unmark(line: str) -> dict:
    text, spans, done = "", [], 0
    for mark in _MARK.finditer(line):
        text += line[done : mark.start()]
        inside = mark[mark.lastgroup]
        spans.append({"start": len(text), "end": len(text) + len(inside), "type": mark.lastgroup})
        text, done = text + inside, mark.end()
    return {"text": text + line[done:], "spans": spans}
