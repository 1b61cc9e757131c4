"""What a view has worked out for an audience, kept until its inputs change or a time passes."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_AUDIENCES = 4


class Kept:
    """A value that holds between the two of `times` that are nearest to `now`."""

    __slots__ = ("_derived", "since", "until", "value")

    def __init__(self, value: Any, now: float, times: Sequence[float]) -> None:
        self.value = value
        self.since = max((time for time in times if time <= now), default=-math.inf)
        self.until = min((time for time in times if time > now), default=math.inf)
        self._derived: dict[Hashable, Any] = {}

    def derived(self, derive: Callable[..., T], *before: object) -> T:
        """Kept under `derive` itself, which must therefore be a module's function."""
        if derive not in self._derived:
            self._derived[derive] = derive(*before, self.value)
        found: T = self._derived[derive]
        return found


class Memo:
    def __init__(self) -> None:
        self._kept: dict[Hashable, dict[Hashable, Kept]] = {}

    def __bool__(self) -> bool:
        return bool(self._kept)

    def get(
        self, name: Hashable, audience: Hashable | None, now: float, build: Callable[[], Kept]
    ) -> Kept:
        """With no `audience`, nothing is kept."""
        if audience is None:
            return build()
        by_audience = self._kept.setdefault(name, {})
        kept = by_audience.pop(audience, None)
        if kept is None or not kept.since <= now < kept.until:
            kept = build()
        by_audience[audience] = kept
        if len(by_audience) > _AUDIENCES:
            del by_audience[next(iter(by_audience))]
        return kept

    def drop(self, *names: Hashable) -> None:
        for name in names:
            self._kept.pop(name, None)
