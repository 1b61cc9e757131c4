"""LangGraph's checkpointer. Nothing here is masked: it is sealed whole under the user's key."""

import asyncio
import base64
import builtins
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from twincore.errors import Invalid
from twincore.integrations.langgraph._calls import calls_of, each
from twincore.interfaces.client.twincore import AsyncTwincore, Twincore
from twincore.schemas import agent_checkpoints, routes

# The paths are [thread, _CHECKPOINT, namespace, id] and [thread, _WRITE, namespace, id, task, n].
_CHECKPOINT = "checkpoint"
_WRITE = "write"
_PAGE = 50


class _UsersThread(str):
    """A thread's id that knows its user. LangGraph copies only this into a subgraph's config."""

    user_id: str

    def __str__(self) -> str:
        """`update_state` passes the id through `str`, which would give a plain copy."""
        return self


class TwincoreSaver(BaseCheckpointSaver[int]):
    """A thread belongs to `user_id`, to the `user_id` in a run's config, or to a bound key's user.

    Each checkpoint holds all its channels' values, so it stays whole when older ones expire.
    """

    def __init__(
        self,
        memory: Twincore | AsyncTwincore,
        *,
        user_id: str | None = None,
        purpose: str | None = None,
        serde: SerializerProtocol | None = None,
    ) -> None:
        super().__init__(serde=serde)
        self._call = calls_of(memory)
        self._user_id = user_id
        self._purpose = purpose

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread, namespace, parent = _address(config)
        data = {
            "parent": parent,
            "checkpoint": self._dump(checkpoint),
            "metadata": self._dump(get_checkpoint_metadata(config, metadata)),
        }
        path = [thread, _CHECKPOINT, namespace, checkpoint["id"]]
        self._save(config, [{"path": path, "data": json.dumps(data)}])
        return _config(config, thread, namespace, checkpoint["id"])

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        thread, namespace, checkpoint = _address(config)
        # A task's writes are one record, so that a crash cannot leave it looking done with half
        # of them. An error, an interrupt or a resume has its own, which a later one replaces.
        slots: dict[str, builtins.list[Any]] = {}
        for position, (channel, value) in enumerate(writes):
            special = WRITES_IDX_MAP.get(channel)
            write = [task_path, task_id, special or position, channel, self._dump(value)]
            if special:
                slots[str(special)] = [write]
            else:
                slots.setdefault("", []).append(write)
        place = [thread, _WRITE, namespace, checkpoint, task_id]
        items = [
            {"path": [*place, slot], "data": json.dumps(kept), "overwrite": bool(slot)}
            for slot, kept in slots.items()
        ]
        if items:
            self._save(config, items)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread, namespace, checkpoint = _address(config)
        return next(self.list(_config(config, thread, namespace, checkpoint), limit=1), None)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        given = _given(config)
        namespace, wanted = given.get("checkpoint_ns"), given.get("checkpoint_id")
        end = _given(before).get("checkpoint_id")
        prefix = []
        if "thread_id" in given:
            prefix = [str(given["thread_id"]), _CHECKPOINT]
            if namespace is not None:
                prefix += [namespace, wanted] if wanted else [namespace]

        def found() -> Iterator[CheckpointTuple]:
            page = _PAGE if filter or end else min(limit or _PAGE, _PAGE)
            for record in self._records(config, prefix, page):
                _, kind, within, checkpoint, *_ = record.path
                if kind != _CHECKPOINT or namespace not in (None, within):
                    continue
                if (wanted and checkpoint != wanted) or (end and checkpoint >= end):
                    continue
                data = json.loads(record.data)
                metadata = self._load(data["metadata"])
                if all(metadata.get(key) == value for key, value in (filter or {}).items()):
                    yield self._tuple(config, record.path, data, metadata)

        return islice(found(), None if limit is None else max(limit, 0))

    def delete_thread(self, thread_id: str) -> None:
        asked = {"user_id": self._user_id, "path": [str(thread_id)]}
        self._call(routes.DROP_AGENT_CHECKPOINTS, asked)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self.list(config, filter=filter, before=before, limit=limit)
        while one := await asyncio.to_thread(lambda: next(found, None)):
            yield one

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    def _scope(self, config: RunnableConfig | None) -> dict[str, Any]:
        named = _user_of(config)
        if None not in (named, self._user_id) and named != self._user_id:
            raise Invalid("user_id: the run's config names another user than this checkpointer's")
        return {"user_id": self._user_id if named is None else named, "purpose": self._purpose}

    def _save(self, config: RunnableConfig, items: Sequence[dict[str, Any]]) -> None:
        self._call(routes.PUT_AGENT_CHECKPOINTS, {**self._scope(config), "items": items})

    def _records(
        self, config: RunnableConfig | None, prefix: Sequence[str], page: int
    ) -> Iterator[agent_checkpoints.Checkpoint]:
        asked = {**self._scope(config), "path": prefix, "limit": page}
        return each(self._call, routes.AGENT_CHECKPOINTS, asked)

    def _tuple(
        self, asked: RunnableConfig | None, path: Sequence[str], data: Any, metadata: Any
    ) -> CheckpointTuple:
        thread, _, namespace, checkpoint = path
        records = self._records(asked, [thread, _WRITE, namespace, checkpoint], _PAGE)
        # In the order in which a run applies them: by task path, task id and position.
        writes = sorted(write for record in records for write in json.loads(record.data))
        return CheckpointTuple(
            config=_config(asked, thread, namespace, checkpoint),
            checkpoint=self._load(data["checkpoint"]),
            metadata=metadata,
            parent_config=data["parent"] and _config(asked, thread, namespace, data["parent"]),
            pending_writes=[(task, name, self._load(value)) for _, task, _, name, value in writes],
        )

    def _dump(self, value: Any) -> str:
        encoding, data = self.serde.dumps_typed(value)
        return f"{encoding}:{base64.b64encode(data).decode()}"

    def _load(self, text: str) -> Any:
        encoding, _, data = text.rpartition(":")
        return self.serde.loads_typed((encoding, base64.b64decode(data)))


def _given(config: RunnableConfig | None) -> dict[str, Any]:
    return (config or {}).get("configurable", {})


def _user_of(config: RunnableConfig | None) -> str | None:
    given = _given(config)
    named: str | None = given.get("user_id")
    thread = given.get("thread_id")
    return thread.user_id if named is None and isinstance(thread, _UsersThread) else named


def _address(config: RunnableConfig) -> tuple[str, str, str | None]:
    given = config["configurable"]
    checkpoint = given.get("checkpoint_id") or None
    return str(given["thread_id"]), given.get("checkpoint_ns") or "", checkpoint


def _config(
    asked: RunnableConfig | None, thread: str, namespace: str, checkpoint: str | None
) -> RunnableConfig:
    """It names the user as `asked` did, since callers pass it back to replay or fork a run."""
    address = {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint}
    if (user_id := _user_of(asked)) is not None:
        address["thread_id"] = known = _UsersThread(thread)
        address["user_id"] = known.user_id = user_id
    return {"configurable": address}
