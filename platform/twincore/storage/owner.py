"""Whose data something is, with the keys that follow from that."""

import base64
import hmac
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from twincore.schemas.kinds import SealedId
from twincore_audit import SealKey


def new_id() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True)
class Owner:
    """A subject, or for system memory a tenant. Each use of its secret has a derived key."""

    id: str
    tenant: str
    secret: bytes = field(repr=False)

    @property
    def subject(self) -> str | None:
        return None if self.id == self.tenant else self.id

    @property
    def core(self) -> str:
        return "user" if self.subject else "system"

    @cached_property
    def seal_key(self) -> SealKey:
        return SealKey(self.derive("seal"))

    def derive(self, purpose: str) -> bytes:
        return bytes.fromhex(self.hash("key", purpose))

    def hash(self, purpose: str, *parts: str) -> str:
        return hmac.digest(self.secret, json.dumps([purpose, *parts]).encode(), "sha256").hex()

    def session(self, session_id: str | None) -> str | None:
        return session_id and self.hash("session", session_id)[:32]

    def seal_id(self, id: str, is_personal: bool) -> SealedId:
        sealed = base64.b64encode(self.seal(id, "id")).decode()
        return SealedId(sealed=sealed, is_personal=is_personal)

    def open_id(self, id: SealedId) -> str:
        return str(self.open(base64.b64decode(id.sealed), "id"))

    def path(self, parts: Sequence[str]) -> list[str]:
        """A hash for each beginning of a memory's path, shortest first."""
        return [self.hash("path", *parts[: n + 1])[:32] for n in range(len(parts))]

    def slot(self, kind: str, names: Sequence[str]) -> str:
        """Twenty digits a name. Digits sort alike under every collation, so a prefix is a range."""
        hashes = (self.hash("slot", kind, *names[: n + 1]) for n in range(len(names)))
        return "".join(f"{int(one, 16) % 10**20:020}" for one in hashes)

    def seal(self, value: object, context: str) -> bytes:
        return self.seal_key.seal(json.dumps(value).encode(), context.encode())

    def open(self, sealed: bytes, context: str) -> Any:
        return json.loads(self.seal_key.open(sealed, context.encode()))
