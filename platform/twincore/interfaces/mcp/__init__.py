"""The Model Context Protocol, on stdio and over HTTP. Only `server` imports the SDK."""

from importlib.util import find_spec

from twincore.errors import SetupError


def require_sdk() -> None:
    if find_spec("mcp") is None:
        raise SetupError(
            "MCP needs an extra: pip install 'twincore[mcp]' (from a checkout, '.[mcp]').",
            code="extra_missing",
        )
