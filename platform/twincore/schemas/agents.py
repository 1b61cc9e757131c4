"""How a front end says that it calls for an agent. `operations.confinement` acts on it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Agent:
    """A model that works for `user_id`, or without one for the user that the key is bound to."""

    user_id: str | None = None
    # A framework is the program's own code: it chooses each call's user, or system memory.
    framework: bool = False
