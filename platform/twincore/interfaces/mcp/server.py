"""The tools as a server of the official SDK."""

import json
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from twincore.errors import TwincoreError
from twincore.interfaces.mcp.tools import INSTRUCTIONS, TOOLS, ToolContext
from twincore.logs import describe
from twincore.schemas.fields import parse

_log = logging.getLogger(__name__)
_VERSION = version("twincore")
_OnThread = Callable[[Callable[[], types.CallToolResult]], Awaitable[types.CallToolResult]]

# The SDK's messages and tracebacks may quote a request.
for _name in ("mcp.server", "mcp.shared"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


_LISTED = [
    types.Tool(
        name=name,
        description=tool.description,
        input_schema=tool.model_json_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.effect == "removes",
            open_world_hint=False,
        ),
    )
    for name, tool in TOOLS.items()
]


def _answer(context: ToolContext, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    """A refusal is a result, not a protocol error, so that the model can read its cause."""
    try:
        given = parse(TOOLS[name], arguments).run(context)
    except TwincoreError as error:
        return _failure(error)
    except Exception as error:  # noqa: BLE001 - the SDK would pass its message on
        _log.error("%s failed: %s", name, describe(error))
        return _failure(TwincoreError("The server failed. Its log says where."))
    text = types.TextContent(text=json.dumps(given, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=given)


def _failure(error: TwincoreError) -> types.CallToolResult:
    text = types.TextContent(text=f"{error.code}: {error}")
    return types.CallToolResult(content=[text], is_error=True)


def _server(context: ToolContext, on_thread: _OnThread) -> Server[Any]:
    async def list_tools(_context: object, _page: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_LISTED)

    async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        if asked.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"The tools are {', '.join(TOOLS)}.")
        return await on_thread(partial(_answer, context, asked.name, asked.arguments or {}))

    return Server(
        "twincore",
        version=_VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def over_stdio(context: ToolContext) -> None:
    server = _server(context, anyio.to_thread.run_sync)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def over_http(
    context: ToolContext, on_thread: _OnThread, scope: Scope, receive: Receive, send: Send
) -> None:
    """Answer one request. Nothing outlives it, so any process can answer the next."""
    sessions = StreamableHTTPSessionManager(
        _server(context, on_thread), json_response=True, stateless=True
    )
    async with sessions.run():
        await sessions.handle_request(scope, receive, send)
