"""From a LangGraph namespace to an owner, and to a place among that owner's memories."""

import json
from dataclasses import dataclass
from itertools import takewhile

from langgraph.store.base import InvalidNamespaceError

from twincore.schemas.memories import Memory
from twincore_guard import tokens

USER = "{user_id}"
Labels = tuple[str, ...]


@dataclass(frozen=True)
class Place:
    """A namespace, or with a `key` one item. `root` is the part that says whose it is."""

    user_id: str | None
    root: Labels
    labels: Labels
    key: str | None = None

    @property
    def path(self) -> list[str]:
        """The prefixes keep a key apart from a label of the same name."""
        key = [] if self.key is None else [f"={self.key}"]
        start = "langgraph-shared" if self.user_id is None else "langgraph"
        return [start, *(f"/{label}" for label in self.labels), *key]

    @property
    def source(self) -> str:
        """The path is kept only as keyed hashes, so this says, masked, where an item lies."""
        return json.dumps([*self.labels, self.key], ensure_ascii=False)

    @property
    def clear_path(self) -> list[str]:
        """The path up to the first part that was handed out masked, and so has another hash."""
        return list(takewhile(lambda part: not tokens.ANY.search(part), self.path))

    def of(self, memory: Memory) -> "Place":
        """Where a memory under `clear_path` lies. What the caller named stays as they wrote it."""
        *labels, key = json.loads(memory.source or "")
        named = len(self.clear_path) - 1
        known = self.labels[:named]
        key = self.key if named > len(self.labels) else key
        return Place(self.user_id, self.root, (*known, *labels[len(known) :]), key)

    def holds(self, other: "Place") -> bool:
        return other.path[: len(self.path)] == self.path


@dataclass(frozen=True)
class Layout:
    """Which namespaces are a user's and which are shared. Any other is refused."""

    users: Labels
    shared: Labels | None

    def __post_init__(self) -> None:
        users, shared = self.users, self.shared
        if not isinstance(users, tuple) or users.count(USER) != 1:
            raise InvalidNamespaceError(f'`users` must be a tuple with "{USER}" in it once.')
        if shared is not None and (not isinstance(shared, tuple) or USER in shared):
            raise InvalidNamespaceError("`shared` must be a tuple of plain labels, or None.")
        if shared is not None and _fits(shared, users):
            raise InvalidNamespaceError(
                "`users` and `shared` overlap, so a user's items could become everyone's. Change "
                "one, or set `shared=None`."
            )

    def place(self, namespace: Labels, key: str | None = None) -> Place:
        """With no key, a namespace may stop short of its root's end, once it names the user."""
        namespace, at = tuple(namespace), self.users.index(USER)
        if self.shared and namespace[: len(self.shared)] == self.shared:
            return Place(None, self.shared, namespace[len(self.shared) :], key)
        needed = at + 1 if key is None else len(self.users)
        if len(namespace) >= needed and _fits(namespace, self.users):
            root = (*self.users[:at], namespace[at], *self.users[at + 1 :])
            return Place(namespace[at], root, namespace[len(root) :], key)
        roots = " or ".join(str(root) for root in (self.users, self.shared) if root)
        raise InvalidNamespaceError(f"A namespace must start with {roots}.")


def _fits(labels: Labels, template: Labels) -> bool:
    return all(part in (label, USER) for label, part in zip(labels, template, strict=False))
