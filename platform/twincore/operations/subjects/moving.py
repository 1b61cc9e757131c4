"""Moving all of one subject's memories and records to another, inside one commit."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from twincore.operations.memory import derive
from twincore.schemas.kinds import (
    AgentCheckpointBody,
    BlockBody,
    Body,
    FactBody,
    RecordBody,
    StateBody,
    StepBody,
)
from twincore.storage import merges
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.database import chunks
from twincore.storage.owner import Owner
from twincore.storage.records import Record, Stale, open_rows
from twincore.storage.tables import catalogue, extractions, vault
from twincore_guard import Adoption, Masked, TokenBook, VaultValue

# A step's body can be half a megabyte.
_OPENED_AT_ONCE = 32
_NAME_LENGTH = 56


class Move:
    """Making one reads the source, and changes nothing."""

    def __init__(self, commit: Commit, source: Owner, target: Owner) -> None:
        self._commit, self._source, self._target = commit, source, target
        self.rows = catalogue.live(commit.connection, source.id)
        self.purposes: set[str] = set()
        self._session_ids: dict[str | None, tuple[str, bool]] = {}
        self._values: Mapping[int, VaultValue] = {}
        self._shared_threads: dict[str, bool] = {}

    def survey(self) -> None:
        """Learn the purposes, and each conversation's id from any record that has it."""
        commit, source = self._commit, self._source
        family = merges.family(commit.connection, commit.store, source)
        for rows in chunks(self.rows, _OPENED_AT_ONCE):
            for record in self._opened(rows):
                body = record.body
                self.purposes.update(filter(None, [body.purpose]))
                if body.session_id and body.session not in self._session_ids:
                    known = source.open_id(body.session_id), body.session_id.is_personal
                    self._session_ids |= {one.session(known[0]): known for one in family}

    def adopt_values(self) -> Adoption:
        """Add the source's values to the target's vault. They are swept if the commit fails."""
        keys, source, target = self._commit.store.keys, self._source, self._target
        used = catalogue.values_used(self._commit.connection, source.id)
        with keys.database.write() as connection:
            (theirs,), (stamp,) = (keys.counters(connection, one.id) for one in (source, target))
            counters = target.open(stamp, "counters") if stamp else {}
            book = TokenBook(vault.values(connection, target).values(), counters)
            self._values = vault.values(connection, source, used)
            values = self._values.values()
            adoption = Adoption(book, values, source.open(theirs, "counters") if theirs else {})
            if new := book.take_new():
                sealed = target.seal(dict(book.counters), "counters")
                if not keys.swap_counters(connection, target.id, stamp, sealed):
                    raise Stale
                vault.add(connection, keys.tenant(target.tenant), target, new)
            vault.inherit_names(connection, source.id, target.id, adoption.ids)
        return adoption

    def carry_out(self, caller: Caller, adoption: Adoption) -> None:
        commit, target = self._commit, self._target

        def moved(place: dict[str, Any], body: Body, masked: Masked) -> tuple[Body, Masked]:
            # The tokens change, and so will the vectors.
            body = replace(self._keyed_anew(body, masked), embedding="", **place)
            return body, adoption.masked(masked)

        for rows in chunks(self.rows, _OPENED_AT_ONCE):
            for record in self._opened(rows):
                commit.move(caller, record, target, partial(moved, self._place(record)))
            commit.flush()
        rehashed = {old: target.session(known[0]) for old, known in self._session_ids.items()}
        extractions.hand_over(commit.connection, self._source.id, target.id, rehashed)

    def _opened(self, rows: Sequence[catalogue.Row]) -> list[Record[Body]]:
        return open_rows(self._commit.store, self._commit.connection, self._source, rows, Body)

    def _keyed_anew(self, body: Body, masked: Masked) -> Body:
        """Make again what was hashed or sealed under the source's key."""
        target = self._target
        if known := self._session_ids.get(body.session):
            body = replace(
                body, session=target.session(known[0]), session_id=target.seal_id(*known)
            )
        if isinstance(body, AgentCheckpointBody):
            content = list(body.unsealed(self._source.open).values())
            body = replace(body, sealed=base64.b64encode(target.seal(content, body.kind)).decode())
        if isinstance(body, FactBody) and body.locality:
            revealed = masked.reveal(self._values)
            body = replace(body, locality=derive.locality_of(target, body.relation, revealed))
        return body

    def _place(self, record: Record[Body]) -> dict[str, Any]:
        """The fields that say where the target finds a record. Its own keep their places."""
        body, target = record.body, self._target
        if isinstance(body, BlockBody):
            others = (f"{body.name[:_NAME_LENGTH]}-{number}" for number in count(2))
            name = body.name
            while self._is_taken(body, [name]):
                name = next(others)
            return {"name": name, "slot": target.slot(body.kind, [name])}
        if isinstance(body, AgentCheckpointBody):
            names = body.unsealed(self._source.open)["path"]
            is_taken = self._has_thread(body, names[0])
        elif isinstance(body, StateBody | StepBody) and body.session in self._session_ids:
            names = [self._session_ids[body.session][0], body.task]
            is_taken = body.alone and self._is_taken(body, names)
        else:
            return {}
        if is_taken or body.slot == self._source.slot(merges.DISPLACED, names):
            return {"slot": target.slot(merges.DISPLACED, names)}
        return {"slot": target.slot(body.kind, names)}

    def _has_thread(self, body: RecordBody, thread: str) -> bool:
        """Whether the target had it before. A thread resumes from whatever joined it last."""
        if thread not in self._shared_threads:
            self._shared_threads[thread] = self._is_taken(body, [thread], exact=False)
        return self._shared_threads[thread]

    def _is_taken(self, body: RecordBody, names: Sequence[str], *, exact: bool = True) -> bool:
        commit, target = self._commit, self._target
        where = target.id, body.kind, target.slot(body.kind, names), commit.now.timestamp()
        return bool(catalogue.in_slot(commit.connection, *where, exact=exact, latest=1))
