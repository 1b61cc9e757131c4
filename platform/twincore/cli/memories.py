"""remember, recall, list, get, history, update and delete."""

from pathlib import Path
from typing import Annotated, Any

import typer

from twincore.cli import inputs, output
from twincore.cli.session import Session, User, command
from twincore.schemas import routes
from twincore.schemas.fields import MAX_TEXT_BYTES, every
from twincore.schemas.memories import Hit, Written

app = typer.Typer()

Id = Annotated[str, typer.Argument(help="The memory's id.")]
Purpose = Annotated[str | None, typer.Option(help="Why, as a slug. It is logged.")]
Intent = Annotated[str | None, typer.Option(help="A slug that rules can match, such as answer.")]
Reveal = Annotated[bool, typer.Option("--reveal", help="Show masked values. Needs --purpose.")]
Filters = Annotated[str | None, typer.Option(help='On metadata, as JSON: {"floor": {"gte": 4}}')]
Metadata = Annotated[str | None, typer.Option(help="A JSON object.")]
When = Annotated[str | None, typer.Option(help="When it happened, in RFC 3339.")]
Ttl = Annotated[int | None, typer.Option("--ttl-seconds", help="Expire it after this long.")]
Speaker = Annotated[str | None, typer.Option(help="Who said it.")]
Source = Annotated[str | None, typer.Option(help="Where it came from, for citation.")]
Conversation = Annotated[str | None, typer.Option(help="Only this conversation.")]
Since = Annotated[str | None, typer.Option(help="Only what occurred from then on, in RFC 3339.")]
Until = Annotated[str | None, typer.Option(help="Only what occurred before then.")]
Bind = Annotated[bool, typer.Option("--bind-tokens", help="Tokens stand for the user's values.")]


@command(app)
def remember(
    session: Session,
    text: Annotated[str, typer.Argument(help="The text, or - to read it from standard input.")],
    user: User = None,
    kind: Annotated[str | None, typer.Option(help="By default message, or knowledge.")] = None,
    intent: Intent = None,
    speaker: Speaker = None,
    source: Source = None,
    session_id: Annotated[str | None, typer.Option(help="The conversation it is from.")] = None,
    occurred_at: When = None,
    metadata: Metadata = None,
    purpose: Purpose = None,
    ttl_seconds: Ttl = None,
    idempotency_key: Annotated[str | None, typer.Option(help="Makes a retry safe.")] = None,
    bind_tokens: Bind = False,
) -> None:
    """Store a memory: a user's with --user, and otherwise the system's."""
    write = {
        "text": inputs.read_text(Path(text), MAX_TEXT_BYTES) if text == "-" else text,
        "user_id": user,
        "kind": kind,
        "intent": intent,
        "speaker": speaker,
        "source": source,
        "session_id": session_id,
        "occurred_at": occurred_at,
        "metadata": inputs.json_option("--metadata", metadata),
        "purpose": purpose,
        "ttl_seconds": ttl_seconds,
        "idempotency_key": idempotency_key,
        "bind_tokens": bind_tokens or None,
    }
    with session.connect(models=True, create=True) as transport:
        _show_written(session, transport.call(routes.WRITE, write))


def _show_written(session: Session, written: Written) -> None:
    shown = written.model_dump(include={"id", "core", "rule", "text", "expires_at"})
    note = "" if written.indexed else "stored, but not yet searchable"
    note = note if written.id else "dropped as chatter"
    session.fields(written, **shown, note=note)


@command(app)
def recall(
    session: Session,
    query: str,
    user: User = None,
    intent: Intent = None,
    limit: Annotated[int, typer.Option(help="How many results.")] = 5,
    min_score: Annotated[float | None, typer.Option(help="Leave out lower scores.")] = None,
    session_id: Conversation = None,
    since: Since = None,
    until: Until = None,
    filters: Filters = None,
    purpose: Purpose = None,
    reveal: Reveal = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show scores by signal.")] = False,
) -> None:
    """Find the memories that best answer a query."""
    asked = {"query": query, "user_id": user, "intent": intent, "limit": limit, "purpose": purpose}
    asked |= {"reveal": reveal, "explain": explain}
    narrowed = {**asked, "min_score": min_score, **_narrowing(session_id, since, until, filters)}
    found = session.call(routes.RECALL, narrowed, models=True)
    rows = []
    for hit in found:
        signals = ", ".join(f"{name} {part:.2f}" for name, part in (hit.explain or {}).items())
        text = _said(hit.speaker, _matched(hit))
        text = f"(outdated: {', '.join(hit.outdated)}) {text}" if hit.outdated else text
        rows.append((f"{hit.score:.2f}", hit.core, f"{text}\n{hit.id}\n{signals}".rstrip()))
    session.table(found, ("score", "core", "memory"), rows, "Nothing found.")
    if found.degraded:
        output.complain("A core was down or late, so this answer may be partial.")


def _said(speaker: str | None, text: str) -> str:
    return f"{speaker}: {text}" if speaker else text


def _narrowing(
    session_id: str | None, since: str | None, until: str | None, filters: str | None
) -> dict[str, Any]:
    tests = inputs.json_option("--filters", filters)
    return {"session_id": session_id, "since": since, "until": until, "filters": tests}


def _matched(hit: Hit) -> str:
    """Of a long memory, only the passage that matched, and where it stands."""
    if hit.passage is None or hit.passage.text == hit.text:
        return hit.text
    part = f"characters {hit.passage.start:,} to {hit.passage.end:,} of {len(hit.text):,}"
    return (
        f"{hit.passage.text}\n({'; '.join(filter(None, [hit.source, hit.passage.heading, part]))})"
    )


@command(app, "list")
def list_memories(
    session: Session,
    user: User = None,
    session_id: Conversation = None,
    since: Since = None,
    until: Until = None,
    filters: Filters = None,
    limit: Annotated[int, typer.Option(help="How many, up to 1,000.")] = 100,
    cursor: Annotated[str | None, typer.Option(help="Go on from an earlier page.")] = None,
    purpose: Purpose = None,
    reveal: Reveal = False,
    containing: Annotated[str | None, typer.Option(help="Words that it must have.")] = None,
    preserved: Annotated[
        bool, typer.Option("--preserved", help="Also what a hold keeps past its expiry.")
    ] = False,
) -> None:
    """List memories, oldest first. --containing and --preserved are for officers."""
    asked = {"user_id": user, "limit": limit, "cursor": cursor}
    asked |= {"containing": containing, "preserved": preserved}
    asked |= {"purpose": purpose, "reveal": reveal}
    page = session.call(routes.LIST, asked | _narrowing(session_id, since, until, filters))
    rows = [(m.id, m.occurred_at, m.session_id, _said(m.speaker, m.text)) for m in page]
    session.table(page, ("id", "occurred", "conversation", "text"), rows)
    if page.next and not session.json:
        output.say(f"More: --cursor {page.next}")


@command(app)
def get(session: Session, id: Id, purpose: Purpose = None, reveal: Reveal = False) -> None:
    """Show one memory."""
    memory = session.call(routes.GET, {"id": id, "purpose": purpose, "reveal": reveal})
    session.fields(memory, **memory.model_dump())


@command(app)
def history(session: Session, id: Id, purpose: Purpose = None, reveal: Reveal = False) -> None:
    """Show a memory's versions, oldest first."""
    asked = {"id": id, "purpose": purpose, "reveal": reveal}
    with session.connect() as transport:
        items = list(
            every(lambda at: transport.call(routes.MEMORY_HISTORY, asked | {"cursor": at}))
        )
    rows = [(one.version, one.stored_at, one.text) for one in items]
    session.table({"items": items, "next": None}, ("version", "stored", "text"), rows)


@command(app)
def update(
    session: Session,
    id: Id,
    text: Annotated[str | None, typer.Argument(help="The new text.")] = None,
    speaker: Speaker = None,
    source: Source = None,
    occurred_at: When = None,
    metadata: Metadata = None,
    ttl_seconds: Ttl = None,
    bind_tokens: Bind = False,
) -> None:
    """Correct a memory. What is not given stays as it is."""
    change = {"id": id, "text": text, "speaker": speaker, "source": source}
    timing = {"occurred_at": occurred_at, "ttl_seconds": ttl_seconds}
    asked = {**change, **timing, "metadata": inputs.json_option("--metadata", metadata)}
    asked["bind_tokens"] = bind_tokens or None
    _show_written(session, session.call(routes.UPDATE, asked, models=True))


@command(app)
def delete(
    session: Session,
    id: Annotated[str | None, typer.Argument(help="The memory's id.")] = None,
    user: User = None,
    session_id: Conversation = None,
    since: Since = None,
    until: Until = None,
    filters: Filters = None,
) -> None:
    """Remove every version of one memory, or of all of a user's that the options choose."""
    if (id is None) != any((session_id, since, until, filters)):
        raise typer.BadParameter("give an id, or --session-id, --since, --until or --filters")
    if id is not None:
        session.call(routes.DELETE, {"id": id})
        session.show({"id": id, "deleted": True}, "Deleted.")
        return
    asked = {"user_id": user, **_narrowing(session_id, since, until, filters)}
    done = session.call(routes.DELETE_MANY, asked)
    session.show(done, f"Memories deleted: {done.deleted:,}.")
