"""The library. Importing it loads no model and no engine."""

import asyncio
import os
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from pydantic import BaseModel

from twincore.interfaces.client import streams
from twincore.interfaces.client.officer import OfficerCalls
from twincore.interfaces.client.reviewer import ReviewerCalls
from twincore.interfaces.client.transport import Transport
from twincore.schemas import routes
from twincore.schemas.audit import Entry, TrailOptions
from twincore.schemas.context import (
    Block,
    BlockOptions,
    Context,
    ContextOptions,
    Step,
    StepOptions,
    Steps,
    TaskOptions,
)
from twincore.schemas.facts import Fact, FactOptions, NewFactOptions, Profile, Scene, SceneOptions
from twincore.schemas.fields import Items, Page
from twincore.schemas.memories import (
    AttributeOptions,
    ListOptions,
    Memory,
    ReadOptions,
    Recalled,
    RecallOptions,
    UserReadOptions,
    WriteOptions,
    Written,
)
from twincore.schemas.scopes import (
    Deleted,
    DeleteOptions,
    HistoryOptions,
    MemoryVersion,
    Merged,
    MessageOptions,
    Woken,
)
from twincore.schemas.state import Snapshot, SnapshotOptions, StateOptions, Task, TaskListOptions
from twincore.schemas.subjects import Receipt
from twincore.schemas.tokens import (
    MaskOptions,
    MaskResult,
    StreamOptions,
    UnmaskOptions,
    UnmaskResult,
)

P = ParamSpec("P")
T = TypeVar("T")


class Twincore(OfficerCalls, ReviewerCalls):
    """Get one from `open` or `connect`. Both have the same methods, and threads may share one.

    Every method raises a `TwincoreError`: `Invalid` or `TooLarge` for its arguments,
    `Unauthorized`, `Forbidden` or `RateLimited` for the caller, and `Unavailable` if the guard,
    the storage or the server cannot do the work. One that takes an `id` raises `NotFound`, also
    for a record that the caller may not see. A write raises `Conflict` if its idempotency key
    was used for other content.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @classmethod
    def open(
        cls,
        data: str | os.PathLike[str] | None = None,
        *,
        tenant: str | None = None,
        recognizers: Sequence[Any] = (),
    ) -> Self:
        """Own a data directory in this process, as its operator. It is made if need be.

        `recognizers` are Presidio recognizers that the guard runs beside its own. Raises
        `SetupError` for a bad setting, a directory in use or a missing master key, and on Windows.
        """
        from twincore.settings import Settings

        settings = Settings.load(data)  # first: it refuses a platform that cannot import these
        from twincore.interfaces.client.local import Local
        from twincore.operations.runtime import Runtime

        local = Local(Runtime(settings, recognizers=recognizers), tenant)
        try:
            local.runtime.warm()
            local.runtime.start_jobs()
        except BaseException:
            local.close()
            raise
        return cls(local)

    @classmethod
    def connect(
        cls,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 120,
        retries: int = 2,
    ) -> Self:
        """Use a server. The defaults are `TWINCORE_URL` and `TWINCORE_KEY`.

        Reads and writes are retried. A write gets an idempotency key, so it is stored once.
        Raises `Invalid` for a missing or malformed argument. Nothing is sent until the first call.
        """
        from twincore.interfaces.client.remote import Remote

        url, key = url or os.environ.get("TWINCORE_URL"), key or os.environ.get("TWINCORE_KEY")
        return cls(Remote.at(url or "", key or "", timeout, retries))

    def remember(self, text: str, **options: Unpack[WriteOptions]) -> Written:
        """Mask and store one memory: a user's with `user_id`, and otherwise the system's."""
        return self._transport.call(routes.WRITE, {"text": text, **options})

    def remember_many(self, items: Iterable[Mapping[str, Any]]) -> Items[Written]:
        """Store up to 500 memories, all or none. Each has the arguments of `remember`."""
        writes = [dict(item) if isinstance(item, Mapping) else item for item in items]
        return self._transport.call(routes.BATCH, {"items": writes})

    def remember_messages(
        self, messages: Iterable[Mapping[str, Any] | BaseModel], **options: Unpack[MessageOptions]
    ) -> Items[Written]:
        """Store a chat's `messages`. With a `session_id`, those that were sent before are not."""
        said = [dict(one) if isinstance(one, Mapping) else one for one in messages]
        return self._transport.call(routes.WRITE_MESSAGES, {"messages": said, **options})

    def recall(self, query: str, **options: Unpack[RecallOptions]) -> Recalled:
        """The memories that best answer `query`, best first."""
        return self._transport.call(routes.RECALL, {"query": query, **options})

    def list(self, **options: Unpack[ListOptions]) -> Page[Memory]:
        """A page of memories, oldest first. Pass its `next` as `cursor` for the following one."""
        return self._transport.call(routes.LIST, options)

    def get(self, id: str, **options: Unpack[ReadOptions]) -> Memory:
        """One memory. With `reveal` and a `purpose`, its masked values are shown."""
        return self._transport.call(routes.GET, {"id": id, **options})

    def history(self, id: str, **options: Unpack[HistoryOptions]) -> Page[MemoryVersion]:
        """A memory's versions, oldest first."""
        return self._transport.call(routes.MEMORY_HISTORY, {"id": id, **options})

    def update(
        self, id: str, text: str | None = None, **changes: Unpack[AttributeOptions]
    ) -> Written:
        """Write a new version. What is not given stays as it is."""
        return self._transport.call(routes.UPDATE, {"id": id, "text": text, **changes})

    def delete(self, id: str) -> None:
        """Remove every version of a memory, fact, block, state or step, and what was derived."""
        self._transport.call(routes.DELETE, {"id": id})

    def delete_many(self, **options: Unpack[DeleteOptions]) -> Deleted:
        """Remove a user's memories of one conversation or period, or those that match `filters`."""
        return self._transport.call(routes.DELETE_MANY, options)

    def merge(self, source: str, target: str) -> Merged:
        """Give one user all that another has, as when a visitor signs in. It cannot be undone."""
        return self._transport.call(routes.MERGE, {"source": source, "target": target})

    def wake(self, user_id: str | None = None, *, purpose: str | None = None) -> Woken:
        """Wake a cold user before their next recall, as when they open a chat."""
        return self._transport.call(routes.WAKE, {"user_id": user_id, "purpose": purpose})

    def add_fact(self, relation: str, value: str, **options: Unpack[NewFactOptions]) -> Fact:
        """Record a fact about the user, or about another `subject`."""
        asked = {"relation": relation, "value": value, **options}
        return self._transport.call(routes.ADD_FACT, asked)

    def facts(self, **options: Unpack[FactOptions]) -> Page[Fact]:
        """What is true now, or `as_of` a date, or with `history` ever was. Oldest first."""
        return self._transport.call(routes.FACTS, options)

    def scenes(self, **options: Unpack[SceneOptions]) -> Page[Scene]:
        """Summaries of stretches of conversation, oldest first."""
        return self._transport.call(routes.SCENES, options)

    def profile(self, **options: Unpack[UserReadOptions]) -> Profile:
        """What is true of the user now, as text and as the facts behind it."""
        return self._transport.call(routes.PROFILE, options)

    def set_block(self, name: str, text: str, **options: Unpack[BlockOptions]) -> Block:
        """Write a block that every context holds. `append` and `replace` edit part of it."""
        return self._transport.call(routes.SET_BLOCK, {"name": name, "text": text, **options})

    def blocks(self, **options: Unpack[UserReadOptions]) -> Page[Block]:
        """The memory blocks that every context holds."""
        return self._transport.call(routes.BLOCKS, options)

    def set_state(
        self, variables: dict[str, Any] | None = None, **options: Unpack[StateOptions]
    ) -> Snapshot:
        """Set some of a conversation's variables. None removes one.

        Under a `workflow`, `to` then moves the task on. `back_to` restores an earlier snapshot.
        """
        given = {} if variables is None else {"variables": variables}
        return self._transport.call(routes.SET_STATE, {**given, **options})

    def state(self, **options: Unpack[SnapshotOptions]) -> Page[Snapshot]:
        """The state now, and with a higher `limit` the snapshots before it."""
        return self._transport.call(routes.STATE, options)

    def tasks(self, **options: Unpack[TaskListOptions]) -> Page[Task]:
        """The latest snapshot of each of a user's tasks, in any conversation, newest first."""
        return self._transport.call(routes.TASKS, options)

    def offload(self, output: str, **options: Unpack[StepOptions]) -> Step:
        """Store a tool's output. Keep the step's `summary`; `get` with its id gives the rest."""
        return self._transport.call(routes.OFFLOAD, {"output": output, **options})

    def steps(self, **options: Unpack[TaskOptions]) -> Steps:
        """A task's steps, oldest first, with their Mermaid `map`."""
        return self._transport.call(routes.STEPS, options)

    def context(self, query: str, **options: Unpack[ContextOptions]) -> Context:
        """Prompt-ready text for `query`, with citations, in at most `budget` tokens."""
        return self._transport.call(routes.CONTEXT, {"query": query, **options})

    def mask(self, text: str | None = None, **options: Unpack[MaskOptions]) -> MaskResult:
        """Mask a text, or any JSON as `value`, with the user's tokens. It stores no memory."""
        return self._transport.call(routes.MASK, {"text": text, **options})

    def unmask(self, text: str | None = None, **options: Unpack[UnmaskOptions]) -> UnmaskResult:
        """Put the user's values in place of tokens, as far as this caller may see them."""
        return self._transport.call(routes.UNMASK, {"text": text, **options})

    def unmask_stream(
        self, chunks: Iterable[str], **options: Unpack[StreamOptions]
    ) -> Iterator[str]:
        """Unmask a text as it arrives. It makes one request for each new token."""
        return streams.unmasked(self._transport.call, chunks, options)

    def erase(self, user_id: str, *, block: bool = False) -> Receipt:
        """Erase a user. Check the receipt's `status`: only `completed` means that it is done.

        With `block`, later writes for this user id are refused.
        """
        asked = {"type": "erasure", "user_id": user_id, "block": block}
        request = self._transport.call(routes.NEW_REQUEST, asked)
        return request.receipt or Receipt(
            request=request.id, status=request.status, subject=request.subject
        )

    def export(self, user_id: str) -> dict[str, Any] | None:
        """Everything held about a user, with values revealed. None if there is nothing."""
        request = self._transport.call(routes.NEW_REQUEST, {"type": "access", "user_id": user_id})
        return self._transport.call(routes.REQUEST, {"id": request.id}).export

    def trail(self, **options: Unpack[TrailOptions]) -> Page[Entry]:
        """Search the ledger."""
        return self._transport.call(routes.SEARCH, options)

    def close(self) -> None:
        """Give up the directory or the connection."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _threaded(
    method: Callable[Concatenate[Twincore, P], T],
) -> Callable[Concatenate["AsyncTwincore", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncTwincore", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._plain, *args, **kwargs)

    return call


def _wrapping(make: Callable[P, Twincore]) -> Callable[P, "AsyncTwincore"]:
    @wraps(make)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> "AsyncTwincore":
        return AsyncTwincore(make(*args, **kwargs))

    return wrapped


class AsyncTwincore:
    """`Twincore` with every method awaitable, on a thread. `open` and `connect` are plain calls."""

    def __init__(self, plain: Twincore) -> None:
        self._plain = plain

    open = staticmethod(_wrapping(Twincore.open))
    connect = staticmethod(_wrapping(Twincore.connect))

    remember = _threaded(Twincore.remember)
    remember_many = _threaded(Twincore.remember_many)
    remember_messages = _threaded(Twincore.remember_messages)
    recall = _threaded(Twincore.recall)
    list = _threaded(Twincore.list)
    get = _threaded(Twincore.get)
    history = _threaded(Twincore.history)
    update = _threaded(Twincore.update)
    delete = _threaded(Twincore.delete)
    delete_many = _threaded(Twincore.delete_many)
    merge = _threaded(Twincore.merge)
    wake = _threaded(Twincore.wake)
    add_fact = _threaded(Twincore.add_fact)
    facts = _threaded(Twincore.facts)
    scenes = _threaded(Twincore.scenes)
    profile = _threaded(Twincore.profile)
    set_block = _threaded(Twincore.set_block)
    blocks = _threaded(Twincore.blocks)
    set_state = _threaded(Twincore.set_state)
    state = _threaded(Twincore.state)
    offload = _threaded(Twincore.offload)
    steps = _threaded(Twincore.steps)
    tasks = _threaded(Twincore.tasks)
    context = _threaded(Twincore.context)
    mask = _threaded(Twincore.mask)
    unmask = _threaded(Twincore.unmask)
    erase = _threaded(Twincore.erase)
    search_subjects = _threaded(Twincore.search_subjects)
    erase_value = _threaded(Twincore.erase_value)
    elsewhere = _threaded(Twincore.elsewhere)
    exposure = _threaded(Twincore.exposure)
    export = _threaded(Twincore.export)
    create_request = _threaded(Twincore.create_request)
    requests = _threaded(Twincore.requests)
    get_request = _threaded(Twincore.get_request)
    amend_request = _threaded(Twincore.amend_request)
    complete_request = _threaded(Twincore.complete_request)
    extend_request = _threaded(Twincore.extend_request)
    refuse_request = _threaded(Twincore.refuse_request)
    access_package = _threaded(Twincore.access_package)
    letter = _threaded(Twincore.letter)
    processing_record = _threaded(Twincore.processing_record)
    controller = _threaded(Twincore.controller)
    set_controller = _threaded(Twincore.set_controller)
    subject = _threaded(Twincore.subject)
    place_hold = _threaded(Twincore.place_hold)
    release_hold = _threaded(Twincore.release_hold)
    rules = _threaded(Twincore.rules)
    propose = _threaded(Twincore.propose)
    proposal = _threaded(Twincore.proposal)
    approve = _threaded(Twincore.approve)
    reject = _threaded(Twincore.reject)
    activate = _threaded(Twincore.activate)
    trail = _threaded(Twincore.trail)
    close = _threaded(Twincore.close)

    def unmask_stream(
        self, chunks: AsyncIterable[str], **options: Unpack[StreamOptions]
    ) -> AsyncIterator[str]:
        """Unmask a text as it arrives. It makes one request for each new token."""
        return streams.unmasked_async(self._plain._transport.call, chunks, options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
