"""A declared state machine, as the service and the console read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Self

from twincore_routing._schema import WorkflowSpec

Edges = Mapping[str, tuple[str, ...]]
IDLE_SECONDS = 900


@dataclass(frozen=True)
class Workflow:
    """`moves` and `back` have a key for every state, and `variables` gives where each is set."""

    spec: WorkflowSpec
    moves: Edges
    back: Edges
    variables: Edges

    @classmethod
    def of(cls, spec: WorkflowSpec) -> Self:
        return cls(
            spec,
            moves=_edges((name, state.to) for name, state in spec.states.items()),
            back=_edges((name, state.back) for name, state in spec.states.items()),
            variables=_edges(spec.variables.items()),
        )

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def start(self) -> str:
        return self.spec.start

    @property
    def idle_seconds(self) -> int:
        return self.spec.idle_seconds or IDLE_SECONDS

    def writable(self, state: str) -> list[str]:
        return [name for name, states in self.variables.items() if state in states]

    def is_final(self, state: str) -> bool:
        return not self.moves[state]


def _edges(pairs: Iterable[tuple[str, list[str]]]) -> Edges:
    return MappingProxyType({name: tuple(dict.fromkeys(states)) for name, states in pairs})
