"""A task's steps as a Mermaid flowchart."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice, takewhile
from typing import Protocol

from twincore.engine import tokens
from twincore_guard.tokens import ANY

# Anything else could end a label, or be read as markup or a directive. An entity code cannot.
# Mermaid also takes `direction LR` for a statement, even inside quotes.
_UNSAFE = re.compile(r"[^\w .,/=+()'!?@…，。、：；！？（）‹›-]|(?<=direction) ")
_FULL = 60
_UNFINISHED = 3
# The tokens of a node with no action, result or id.
_BARE_NODE = 16


class Step(Protocol):
    """Asking for `action` or `result` may open a body."""

    @property
    def id(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def action(self) -> str: ...
    @property
    def result(self) -> str: ...


def _label(text: str, detail: int) -> str:
    text = ANY.sub(lambda token: f"‹{token[0][1:-1]}›", tokens.clip(text, detail))
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};", text)


def _node(number: int, step: Step, detail: int) -> str:
    action, result = _label(step.action, detail), _label(step.result, detail)
    return f's{number}["{number} {step.status}: {action} → {result} (id {step.id})"]'


def _folded(first: int, steps: Sequence[Step]) -> str:
    counts = Counter(step.status for step in steps)
    tally = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    span = f"{first} to {first + len(steps) - 1}" if len(steps) > 1 else first
    return f's{first}["{span}: {tally}"]'


def _chart(nodes: list[str]) -> str:
    return "flowchart TD\n" + " -->\n".join(nodes) if nodes else ""


def whole(steps: Sequence[Step], first: int = 1, detail: int = _FULL) -> str:
    return _chart([_node(number, step, detail) for number, step in enumerate(steps, first)])


def _with(steps: Sequence[Step], shown: set[int], detail: int) -> str:
    nodes, start = [], 0
    for at in (*sorted(shown), len(steps)):
        if at > start:
            nodes.append(_folded(start + 1, steps[start:at]))
        if at < len(steps):
            nodes.append(_node(at + 1, steps[at], detail))
        start = at + 1
    return _chart(nodes)


def by_priority(steps: Sequence[Step]) -> list[int]:
    """The last step, then the latest few that run or failed, then the rest from the end."""
    backwards = range(len(steps))[::-1]
    unfinished = islice((n for n in backwards if steps[n].status != "done"), _UNFINISHED)
    return list(dict.fromkeys([*backwards[:1], *unfinished, *backwards]))


def most_nodes(steps: Iterable[Step], limit: float) -> int:
    """No more of these than this fit in `limit` tokens, whatever they say."""
    totals = accumulate(_BARE_NODE + tokens.count(step.id) for step in steps)
    return len(list(takewhile(lambda total: total <= limit, totals)))


def within(steps: Sequence[Step], limit: int, detail: int) -> tuple[str, int]:
    """The map in `limit` tokens, and how many steps have a node of their own."""
    wanted = by_priority(steps)
    best, low, high = ("", 0), 0, most_nodes((steps[n] for n in wanted), limit)
    while low <= high:
        middle = (low + high) // 2
        chart = _with(steps, set(wanted[:middle]), detail)
        if tokens.count(chart) <= limit:
            best, low = (chart, middle), middle + 1
        else:
            high = middle - 1
    return best
