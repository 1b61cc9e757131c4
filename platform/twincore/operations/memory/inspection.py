"""What only an officer's list can do: show what a hold preserves, and search by words."""

from collections.abc import Mapping

from twincore.schemas.kinds import Body
from twincore.storage.database import Connection
from twincore.storage.records import Record
from twincore.storage.tables import holds, statuses
from twincore_guard import VaultValue


def is_preserved(connection: Connection, subject: str | None) -> bool:
    """Whether this user's memories stay past their expiry."""
    return bool(holds.of_subject(connection, subject)) or statuses.read(connection, subject).frozen


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def has_words(record: Record[Body], values: Mapping[int, VaultValue], query: str) -> bool:
    """A masked value matches only whole or by its words, so a search cannot spell it out."""
    masked = record.masked
    said = "\n".join(filter(None, (masked.text, masked.speaker, masked.source))).casefold()
    held = [values[id].value for id in masked.value_ids if id in values]
    hidden = {_letters(part) for value in held for part in (value, *value.split())} - {""}
    words = query.casefold().split()
    return _letters(query) in hidden or all(w in said or _letters(w) in hidden for w in words)
