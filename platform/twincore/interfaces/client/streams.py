"""Unmask a text that is still arriving, with one request for each new token."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from functools import cache

from twincore.engine.filling import Filler
from twincore.errors import Invalid
from twincore.interfaces.client.transport import Call
from twincore.schemas import routes
from twincore.schemas.fields import parse
from twincore.schemas.tokens import Unmask


def unmasked(call: Call, chunks: Iterable[str], options: Mapping[str, object]) -> Iterator[str]:
    filler = _filler(call, options)

    def pieces() -> Iterator[str]:
        yield from (filler.feed(_checked(chunk)) for chunk in chunks)
        yield filler.finish()

    return filter(None, pieces())


def unmasked_async(
    call: Call, chunks: AsyncIterable[str], options: Mapping[str, object]
) -> AsyncIterator[str]:
    filler = _filler(call, options)

    async def pieces() -> AsyncIterator[str]:
        async for chunk in chunks:
            if piece := await asyncio.to_thread(filler.feed, _checked(chunk)):
                yield piece
        if piece := filler.finish():
            yield piece

    return pieces()


def _checked(chunk: object) -> str:
    """A model's stream has None in place of text in its first and last events."""
    if not isinstance(chunk, str | None):
        raise Invalid("chunks: must be strings")
    return chunk or ""


def _filler(call: Call, options: Mapping[str, object]) -> Filler:
    parse(Unmask, {**options, "text": ""})

    @cache
    def ask(token: str, before: str = "") -> str | None:
        answer = call(routes.UNMASK, {**options, "text": before + token})
        return None if token in answer.unfilled else answer.text

    def look_up(token: str, url: str | None) -> str | None:
        # Only the service knows which URLs the table lists.
        is_allowed = url is None or (url and ask(token, f"]({url}"))
        return ask(token) if is_allowed else None

    return Filler(look_up)
