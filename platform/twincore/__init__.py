"""The memory layer for AI agents that a compliance officer can sign off."""

from twincore.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    RateLimited,
    SetupError,
    TooLarge,
    TwincoreError,
    Unauthorized,
    Unavailable,
)
from twincore.interfaces.client.twincore import AsyncTwincore, Twincore

__all__ = [
    "AsyncTwincore",
    "Conflict",
    "Forbidden",
    "Invalid",
    "NotFound",
    "RateLimited",
    "SetupError",
    "TooLarge",
    "Twincore",
    "TwincoreError",
    "Unauthorized",
    "Unavailable",
]
