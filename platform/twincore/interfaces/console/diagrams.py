"""Where a workflow's states and arrows go in its drawing. A template writes the SVG.

States stand in one column. Moves bow out to the right and ways back to the left, further the more
rows they span, so no arrow crosses a state, whatever the machine.
"""

from dataclasses import dataclass

from twincore_routing import Workflow

_ROW, _HEIGHT, _MARGIN = 72, 36, 8
_LETTER, _PADDING = 8, 36  # a state's name is ASCII, in a fixed-width font
_BOW, _BOW_PER_ROW = 26, 22
_PORT = 7  # arrows leave and arrive this far from the middle of a state's side


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    is_back: bool
    path: str
    head: str


@dataclass(frozen=True)
class Diagram:
    """`tops` has each state's y. All states share `left`, `box_width` and `box_height`."""

    width: int
    height: int
    left: int
    box_width: int
    box_height: int
    tops: dict[str, int]
    arrows: list[Arrow]


def of(workflow: Workflow) -> Diagram:
    rows = {state: n for n, state in enumerate(dict.fromkeys([workflow.start, *workflow.moves]))}
    tops = {state: _MARGIN + row * _ROW for state, row in rows.items()}
    moves, back = (
        [(source, target) for source, targets in edges.items() for target in targets]
        for edges in (workflow.moves, workflow.back)
    )

    def bow(source: str, target: str) -> int:
        return _BOW + _BOW_PER_ROW * abs(rows[source] - rows[target])

    left = _MARGIN + max((bow(*edge) for edge in back), default=0)
    box = _PADDING + _LETTER * max(map(len, rows))

    def arrow(source: str, target: str, *, is_back: bool) -> Arrow:
        span = rows[target] - rows[source]
        if span == 1 and not is_back:
            x, start, end = left + box // 2, tops[source] + _HEIGHT, tops[target]
            return Arrow(source, target, is_back, f"M{x} {start}V{end - 8}", f"M{x} {end}l-4-8h8z")
        x, side = (left, -1) if is_back else (left + box, 1)
        # An arrow up passes outside the one down between the same two states.
        start, end = tops[source] + _HEIGHT // 2 + _PORT, tops[target] + _HEIGHT // 2 - _PORT
        far = x + side * (bow(source, target) + (12 if span < 0 else 0))
        path = f"M{x} {start}C{far} {start} {far} {end} {x + side * 8} {end}"
        return Arrow(source, target, is_back, path, f"M{x} {end}l{side * 8}-4v8z")

    arrows = [arrow(*edge, is_back=False) for edge in moves]
    arrows += (arrow(*edge, is_back=True) for edge in back)
    width = left + box + max((bow(*edge) for edge in moves), default=0) + _MARGIN
    return Diagram(width, max(tops.values()) + _HEIGHT + _MARGIN, left, box, _HEIGHT, tops, arrows)
