"""Carry an edit of one table over to the table that has replaced it."""

from contextlib import suppress
from difflib import SequenceMatcher
from itertools import count
from typing import Any

from twincore_routing._diff import moved_ids
from twincore_routing._edit import EditError, add_item, put, values
from twincore_routing._problems import TableError
from twincore_routing._yaml import Location

_BY_ID = (("rules",), ("workflows",))


def carry_over(base: str, edited: str, newer: str) -> tuple[str, bool]:
    """Both sets of changes, and whether both changed one setting.

    There the edit stands, unless the newer table has removed its rule.
    """
    replay = _Replay(newer)
    try:
        replay.change((), values(base), values(edited))
    except EditError:
        return edited, True
    # Merging lines keeps the edit's comments too, but can put a line under the wrong rule.
    by_lines = _merge_lines(base, edited, newer)
    with suppress(TableError):
        if values(by_lines) == values(replay.text):
            return by_lines, replay.clashes
    return replay.text, replay.clashes


def _merge_lines(base: str, *others: str) -> str:
    lines, hunks = base.splitlines(), set()
    for other in map(str.splitlines, others):
        steps = SequenceMatcher(None, lines, other, autojunk=False).get_opcodes()
        hunks |= {(a, b, tuple(other[c:d])) for what, a, b, c, d in steps if what != "equal"}
    for start, end, new in sorted(hunks, reverse=True):
        lines[start:end] = new
    return "\n".join([*lines, ""])


class _Replay:
    """Makes the edit's changes in the newer text, one setting at a time."""

    def __init__(self, text: str) -> None:
        self.text, self.clashes = text, False

    def _at(self, location: Location) -> Any:
        found = values(self.text)
        for step in location:
            found = found[step] if isinstance(step, int) else (found or {}).get(step)
        return found

    def change(self, location: Location, was: Any, mine: Any) -> None:
        if was == mine or (theirs := self._at(location)) == mine:
            return
        kinds = {type(one) for one in (was, mine, theirs) if one is not None}
        if kinds == {dict} and mine and theirs is not None:
            for key in {**(was or {}), **mine}:
                self.change((*location, key), (was or {}).get(key), mine.get(key))
        elif kinds == {list} and theirs and location in _BY_ID:
            self._by_id(location, was or [], mine or [])
        elif kinds == {list} and mine is not None and theirs is not None:
            kept = [item for item in theirs if item in mine or item not in (was or ())]
            added = [item for item in mine if item not in (*(was or ()), *theirs)]
            self.text = put(self.text, location, kept + added)
        else:
            self.clashes |= theirs != was
            self.text = put(self.text, location, mine)

    def _by_id(self, location: Location, was: list[Any], mine: list[Any]) -> None:
        def ids() -> list[str]:
            return [item["id"] for item in self._at(location)]

        def take_out(id: str) -> Any:
            item = self._at(place := (*location, ids().index(id)))
            self.text = put(self.text, place, None)
            return item

        before, after = ({item["id"]: item for item in items} for items in (was, mine))
        shifted = moved_ids(
            [id for id in before if id in after], [id for id in after if id in before]
        )
        following: str | None = None
        for id, item in reversed(after.items()):
            if id in before and id not in ids():
                self.clashes |= item != before[id]
                continue
            if id in before:
                self.change((*location, ids().index(id)), before[id], item)
            if id in shifted or not (id in before or item in self._at(location)):
                item = take_out(id) if id in shifted else item
                names = (f"{id}-{number}" if number > 1 else id for number in count(1))
                id = next(name for name in names if name not in ids())
                at = ids().index(following) if following else None
                self.text = add_item(self.text, location, {**item, "id": id}, before=at)
            following = id
        for id in before:
            if id not in after and id in ids():
                self.clashes |= take_out(id) != before[id]
