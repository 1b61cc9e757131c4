"""An entry: a header that never changes, and a sealed body that can be destroyed."""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from operator import attrgetter
from typing import Any

from ._errors import AuditError, Malformed, Tampered
from ._merkle import leaf_hash
from ._sealing import SealKey

NO_PREVIOUS = bytes(32)
SALT_BYTES = 32

_BODY_DOMAIN = b"twincore body v1\n"

# No value needs a JSON escape, so a template writes the RFC 8785 form and a pattern reads it.
_ID = "[0-9a-f]{32}"
_DIGEST = "[0-9a-f]{64}"
_NAME = r"[ !#-\[\]-~]{1,128}"
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z"
_LEAF = re.compile(
    rf'\{{"action":"(?P<action>{_NAME})","actor":"(?P<actor>{_ID})",'
    rf'"commitment":(?:null|"(?P<commitment>{_DIGEST})"),"core":(?:null|"(?P<core>{_NAME})"),'
    rf'"index":(?P<index>0|[1-9]\d{{0,14}}),"log":"(?P<log>{_NAME})",'
    rf'"memory":(?:null|"(?P<memory>{_ID})"),"previous":"(?P<previous>{_DIGEST})",'
    rf'"ref":(?:null|"(?P<ref>{_ID})"),"rule":(?:null|"(?P<rule>{_NAME})"),'
    rf'"subject":(?:null|"(?P<subject>{_ID})"),"table":"(?P<table>{_DIGEST})",'
    rf'"tenant":"(?P<tenant>{_ID})","time":"(?P<time>{_TIME})","version":1\}}',
    re.ASCII,
)
_SHAPES = {
    name: (re.compile(pattern), wanted)
    for names, pattern, wanted in (
        (("tenant", "actor", "subject", "memory", "ref"), _ID, "32 lower-case hex digits"),
        (("table",), _DIGEST, "64 lower-case hex digits"),
        (("log", "action", "core", "rule"), _NAME, "1 to 128 plain ASCII characters"),
    )
    for name in names
}
_OPTIONAL = frozenset({"core", "subject", "memory", "ref", "rule"})
_shaped = attrgetter(*(_SHAPES.keys() - {"log"}))

Fields = tuple[str, ...]
"""A header's values but its version, as text, in the order of their names. Null is empty."""


@dataclass(frozen=True)
class Draft:
    """An entry before it has a place in the chain. `key` seals `body`."""

    log: str
    action: str
    tenant: str
    actor: str
    table: str
    core: str | None = None
    subject: str | None = None
    memory: str | None = None
    ref: str | None = None
    rule: str | None = None
    body: Mapping[str, Any] | None = field(default=None, repr=False)
    key: SealKey | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Header:
    index: int
    time: datetime
    log: str
    action: str
    tenant: str
    actor: str
    table: str
    core: str | None
    subject: str | None
    memory: str | None
    ref: str | None
    rule: str | None
    commitment: str | None
    previous: str


KeyFor = Callable[[Header], SealKey | None]
"""Finds the key of an entry's body, or None once that key is destroyed."""


@dataclass(frozen=True)
class Entry:
    header: Header
    leaf: bytes
    sealed: bytes | None

    def body(self, key: SealKey) -> dict[str, Any]:
        """Open the body, and check it against the header's commitment."""
        body: dict[str, Any] = json.loads(open_body(self, key)[1])
        return body


def is_storable(value: str) -> bool:
    """Whether any field of a header could hold this value."""
    return re.fullmatch(_NAME, value) is not None


def commit_to(salt: bytes, body: bytes) -> str:
    return sha256(_BODY_DOMAIN + salt + body).hexdigest()


def open_body(entry: Entry, key: SealKey) -> tuple[bytes, bytes]:
    """Return the salt and the bytes of the body."""
    index = entry.header.index
    if entry.sealed is None:
        raise Tampered(index, "its body is missing")
    try:
        plain = key.open(entry.sealed, _BODY_DOMAIN + leaf_hash(entry.leaf))
    except Tampered:
        raise Tampered(index, "its body was changed, or belongs to another header") from None
    salt, body = plain[:SALT_BYTES], plain[SALT_BYTES:]
    if commit_to(salt, body) != entry.header.commitment:
        raise Tampered(index, "its body does not match the header's commitment")
    return salt, body


def in_utc(time: datetime) -> datetime:
    """A time with no zone is UTC, never the host's zone."""
    return time.replace(tzinfo=UTC) if time.tzinfo is None else time


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds").removesuffix("+00:00") + "Z"


def encode(
    draft: Draft, index: int, time: str, previous: bytes, checked: Draft | None = None
) -> tuple[Fields, bytes, bytes | None]:
    """Return a draft's header, its leaf hash and its sealed body.

    `checked` is a draft that has passed. The entries of one change differ only in their logs.
    """
    is_alike = checked is not None and _shaped(checked) == _shaped(draft)
    _check(draft, ("log",) if is_alike else None)
    salt, body, commitment = b"", b"", ""
    if draft.body is not None:
        if draft.key is None:
            raise AuditError("an entry with a body needs a key to seal it")
        salt, body = os.urandom(SALT_BYTES), _write_body(draft.body)
        commitment = commit_to(salt, body)
    fields = (
        *(draft.action, draft.actor, commitment, draft.core or "", str(index), draft.log),
        *(draft.memory or "", previous.hex(), draft.ref or "", draft.rule or ""),
        *(draft.subject or "", draft.table, draft.tenant, time),
    )
    digest = leaf_hash(write_leaf(fields))
    sealed = draft.key.seal(salt + body, _BODY_DOMAIN + digest) if body and draft.key else None
    return fields, digest, sealed


def read_leaf(leaf: bytes) -> Fields | None:
    match = _LEAF.fullmatch(leaf.decode("latin-1")) if isinstance(leaf, bytes) else None
    return match.groups("") if match else None


def parse_header(leaf: bytes) -> Header:
    """Read a leaf. Only the canonical form of format 1 is accepted."""
    match = _LEAF.fullmatch(leaf.decode("latin-1")) if isinstance(leaf, bytes) else None
    if match is None:
        raise Malformed("a header is not in format 1")
    fields: dict[str, Any] = match.groupdict()
    fields["index"] = int(fields["index"])
    try:
        fields["time"] = datetime.fromisoformat(fields["time"])
    except ValueError:
        raise Malformed("a header's time does not exist") from None
    return Header(**fields)


def stored_header(index: int, leaf: bytes) -> Header:
    """Read the leaf that is stored at `index`, where anything unexpected is a finding."""
    try:
        header = parse_header(leaf)
    except Malformed:
        raise Tampered(index, "its header cannot be read") from None
    if header.index != index:
        raise Tampered(index, "its header belongs at another place in the chain")
    return header


def _check(draft: Draft, only: tuple[str, ...] | None) -> None:
    # Ids are held to their shape so that a user id cannot slip into the chain.
    for name in only or _SHAPES:
        (pattern, wanted), value = _SHAPES[name], getattr(draft, name)
        if value is None and name in _OPTIONAL:
            continue
        if not isinstance(value, str) or not pattern.fullmatch(value):
            raise AuditError(f"an entry's {name} must be {wanted}")


def write_leaf(fields: Fields) -> bytes:
    action, actor, commitment, core, index, log, memory = fields[:7]
    previous, ref, rule, subject, table, tenant, time = fields[7:]
    leaf = (
        f'{{"action":"{action}","actor":"{actor}","commitment":"{commitment}","core":"{core}",'
        f'"index":{index},"log":"{log}","memory":"{memory}","previous":"{previous}","ref":"{ref}",'
        f'"rule":"{rule}","subject":"{subject}","table":"{table}","tenant":"{tenant}",'
        f'"time":"{time}","version":1}}'
    )
    # No value holds a quotation mark.
    return leaf.replace('""', "null").encode()


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError
    return dict(value)


_JSON = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_dict
)


def _write_body(body: Mapping[str, Any]) -> bytes:
    try:
        return _JSON.encode(_as_dict(body)).encode()
    except (TypeError, ValueError, RecursionError):
        raise AuditError("an entry's body must be a JSON object") from None
