"""What the guard and the table would make of a message. Nothing is stored."""

from collections.abc import Iterator, Sequence

from fastapi import Response

from twincore.interfaces.console.page_context import PageContext, Screen
from twincore.schemas import routes
from twincore.schemas.memories import Finding

# The route looks nobody up. It only needs to know that there is a user.
_ANY_USER = "anyone"


def show(ctx: PageContext) -> Response:
    ctx.require(routes.ROUTE)
    return ctx.render("trial", routed=None)


def attempt(ctx: PageContext) -> Response:
    text, writes = ctx.form.get("text", ""), ctx.given("operation") != "recall"
    routed = ctx.call(
        routes.ROUTE,
        operation="write" if writes else "recall",
        user_id=None if ctx.given("about") == "nobody" else _ANY_USER,
        intent=ctx.given("intent"),
        purpose=ctx.given("purpose"),
        **({"text": text, "kind": ctx.given("kind")} if writes else {"query": text}),
    )
    return ctx.render("trial", routed=routed, marked=list(_marked(text, routed.findings)))


def _marked(text: str, findings: Sequence[Finding]) -> Iterator[tuple[str, str | None]]:
    """The text in pieces, each with the type that was found there."""
    done = 0
    for finding in sorted(findings, key=lambda finding: finding.start):
        start = max(done, finding.start)
        yield text[done:start], None
        yield text[start : finding.end], finding.type
        done = max(done, finding.end)
    yield text[done:], None


SCREENS = (Screen("/try", show, {"try": attempt}),)
