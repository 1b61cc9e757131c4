"""Which witnesses must cosign, as in c2sp.org/tlog-policy. No I/O."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from ._checkpoint import Checkpoint
from ._cosignature import WitnessKey
from ._errors import AuditError, Malformed, Tampered

_COMMENT = re.compile(r"(?:^|\s)#.*")


@dataclass(frozen=True)
class Witness:
    key: WitnessKey
    url: str | None = field(repr=False)  # it may hold a secret
    line: int


@dataclass(frozen=True)
class Witnessed:
    """By `time`, on their own clocks, the quorum had cosigned the ledger's first `size` entries."""

    size: int
    time: datetime

    def __str__(self) -> str:
        return f"up to entry {self.size - 1} at {self.time:%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class _Group:
    needed: int
    members: "tuple[WitnessKey | _Group, ...]"

    def is_met(self, by: Collection[WitnessKey]) -> bool:
        met = (one.is_met(by) if isinstance(one, _Group) else one in by for one in self.members)
        return sum(met) >= self.needed


@dataclass(frozen=True)
class WitnessPolicy:
    """Witnesses, and the quorum of them that must cosign. `a & b` demands both quorums."""

    witnesses: tuple[Witness, ...]
    quorum: _Group

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a policy, or keys one on each line. With no `quorum` line, all must cosign.

        `Malformed` names the line, and repeats nothing from it.
        """
        reader = _Reader()
        for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
            try:
                reader.read(_COMMENT.sub("", line).split(), number)
            except Malformed as error:
                raise Malformed(f"line {number}: {error}") from None
        keys = tuple(witness.key for witness in reader.witnesses)
        return cls(tuple(reader.witnesses), reader.quorum or _Group(len(keys), keys))

    def __and__(self, other: Self) -> Self:
        both = _Group(2, (self.quorum, other.quorum))
        return type(self)(self.witnesses + other.witnesses, both)


def check_quorum(policy: WitnessPolicy, checkpoints: Iterable[Checkpoint]) -> Witnessed:
    """How far the quorum vouches for a tree that is already proven to extend `checkpoints`.

    Raises `Tampered` if there is no quorum, and `AuditError` if the policy asks for none.
    """
    if policy.quorum.is_met(()):
        raise AuditError("the policy demands no witness")
    found = [
        (checkpoint.size, cosignature.time, witness.key)
        for checkpoint in checkpoints
        for witness in policy.witnesses
        if checkpoint.size and (cosignature := witness.key.cosignature(checkpoint.note))
    ]
    # Whoever cosigned a tree vouches for its beginning too, so the sizes need not agree.
    found.sort(key=lambda one: one[1])
    for size in sorted({size for size, _, _ in found}, reverse=True):
        vouching = set()
        for covered, time, key in found:
            if covered >= size:
                vouching.add(key)
                if policy.quorum.is_met(vouching):
                    return Witnessed(size, time)
    silent = {witness.key for witness in policy.witnesses} - {key for _, _, key in found}
    names = ", ".join(sorted(key.name for key in silent))
    raise Tampered(None, f"too few witnesses cosigned: there is no cosignature of {names}")


class _Reader:
    def __init__(self) -> None:
        self.witnesses: list[Witness] = []
        self.quorum: _Group | None = None
        self._named: dict[str, WitnessKey | _Group] = {}
        self._grouped: set[str] = set()

    def read(self, words: list[str], line: int) -> None:
        match words:
            case [] | ["log", _] | ["log", _, _]:
                pass  # The ledger's keys are given apart.
            case ["witness", name, key, *url] if len(url) <= 1:
                self._define(name, self._witness(key, url, line))
            case [key, *url] if len(url) <= 1 and "+" in key:
                self._witness(key, url, line)
            case ["group", name, needed, *members] if members:
                self._define(name, self._group(needed, members))
            case ["quorum", _] if self.quorum:
                raise Malformed("there is already a quorum")
            case ["quorum", "none"]:
                self.quorum = _Group(0, ())
            case ["quorum", name]:
                self.quorum = _Group(1, (self._find(name),))
            case _:
                raise Malformed(
                    "expected 'witness NAME KEY URL', 'group NAME COUNT MEMBERS' or 'quorum NAME'"
                )

    def _witness(self, text: str, url: list[str], line: int) -> WitnessKey:
        key = WitnessKey.parse(text)
        # A cosignature does not cover the key's name, so one key under two names would count twice.
        for other in self.witnesses:
            if other.key.public == key.public:
                raise Malformed(f"line {other.line} has the same key")
        self.witnesses.append(Witness(key, url[0] if url else None, line))
        return key

    def _group(self, needed: str, names: list[str]) -> _Group:
        counts = {str(count): count for count in range(1, len(names) + 1)}
        counts |= {"any": 1, "all": len(names)}
        if needed not in counts:
            raise Malformed("a group needs 'any', 'all' or a number from 1 to that of its members")
        for name in names:
            if name in self._grouped:
                raise Malformed("a name can be a member of a group only once")
            self._grouped.add(name)
        return _Group(counts[needed], tuple(map(self._find, names)))

    def _define(self, name: str, meaning: WitnessKey | _Group) -> None:
        if name == "none" or name in self._named:
            raise Malformed("the name is taken")
        self._named[name] = meaning

    def _find(self, name: str) -> WitnessKey | _Group:
        if name not in self._named:
            raise Malformed("it uses a name that no earlier line defines")
        return self._named[name]
