"""A reviewer's reason or comment is masked for good, so they see that before it is recorded."""

from twincore.errors import Invalid
from twincore.interfaces.console.page_context import PageContext
from twincore.schemas import routes
from twincore_routing import Message


def accepted(ctx: PageContext, name: str) -> str | None:
    """The form's note. Raises `Invalid`, once, if the guard would change it."""
    note = ctx.given(name)
    if note and (masked := ctx.call(routes.MASKED_NOTE, note=note)) not in (
        note,
        ctx.form.get("accepted"),
    ):
        ctx.to_accept = masked
        told = Message(
            "Nothing was sent yet. What looks like personal data is masked for good, so your "
            "words would be recorded as “%(masked)s”. Change them, or send them again as they are.",
            masked=masked,
        )
        raise Invalid(told, code="note_masked")
    return note
