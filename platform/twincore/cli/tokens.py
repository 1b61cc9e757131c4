"""mask and unmask."""

import json
from pathlib import Path
from typing import Annotated

import typer

from twincore.cli import inputs, output
from twincore.cli.memories import Purpose
from twincore.cli.session import Session, User, command
from twincore.errors import Invalid
from twincore.schemas import routes, strict_json
from twincore.schemas.fields import MAX_TEXT_BYTES
from twincore.schemas.tokens import MaskResult, UnmaskResult

app = typer.Typer()

Text = Annotated[str, typer.Argument(help="The text, or - to read it from standard input.")]
IsValue = Annotated[bool, typer.Option("--value", help="Read it as JSON, and print JSON.")]


@command(app)
def mask(
    session: Session, text: Text, user: User = None, purpose: Purpose = None, value: IsValue = False
) -> None:
    """Mask a text with a user's tokens. No memory is stored."""
    asked = {"user_id": user, "purpose": purpose, **_given(text, as_json=value)}
    with session.connect(models=True, create=True) as transport:
        _show(session, transport.call(routes.MASK, asked))


@command(app)
def unmask(
    session: Session,
    text: Text,
    purpose: Annotated[str, typer.Option(help="Why, as a slug. It is logged.")],
    user: User = None,
    value: IsValue = False,
) -> None:
    """Put a user's values in place of their tokens."""
    asked = {"user_id": user, "purpose": purpose, **_given(text, as_json=value)}
    answer = session.call(routes.UNMASK, asked)
    _show(session, answer)
    if answer.unfilled and not session.json:
        output.complain(f"Left as they were: {', '.join(answer.unfilled)}")


def _given(text: str, *, as_json: bool) -> dict[str, object]:
    text = inputs.read_text(Path(text), MAX_TEXT_BYTES) if text == "-" else text
    try:
        return {"value": strict_json.loads(text)} if as_json else {"text": text}
    except ValueError:
        raise Invalid("value: must be JSON") from None
    except strict_json.BadJson as error:
        raise Invalid(f"value: {error}") from None


def _show(session: Session, answer: MaskResult | UnmaskResult) -> None:
    text = json.dumps(answer.value, ensure_ascii=False) if answer.text is None else answer.text
    session.show(answer, lambda: output.raw(text if text.endswith("\n") else f"{text}\n"))
