"""Searching, exporting and verifying the ledger."""

from collections.abc import Iterator
from contextlib import closing
from functools import reduce
from itertools import chain, islice
from operator import and_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from twincore.cli import inputs, output
from twincore.cli.session import Session, User, command
from twincore.cli.subjects import Output
from twincore.errors import SetupError, Unavailable
from twincore.interfaces.client.transport import Transport
from twincore.schemas import routes
from twincore.schemas.audit import Entry
from twincore.schemas.fields import MAX_PAGE, every

if TYPE_CHECKING:
    from twincore_audit import Witnessed, WitnessPolicy

app = typer.Typer(help="Search, export and verify the ledger.", no_args_is_help=True)

Subject = Annotated[str | None, typer.Option(help="A subject's id, as on a receipt.")]
Since = Annotated[str | None, typer.Option(help="From this time, in RFC 3339.")]
Until = Annotated[str | None, typer.Option(help="Before this time.")]
Checkpoints = Annotated[
    list[Path] | None,
    typer.Option("--checkpoint", help="A checkpoint that the ledger must extend. Repeatable."),
]
_NOTE_BYTES = 2**16
_DOCUMENT_BYTES = 2**31


def _entries(transport: Transport, wanted: dict[str, Any], page: int = MAX_PAGE) -> Iterator[Entry]:
    return every(lambda at: transport.call(routes.SEARCH, {**wanted, "cursor": at, "limit": page}))


@command(app)
def search(
    session: Session,
    user: User = None,
    subject: Subject = None,
    memory_id: Annotated[str | None, typer.Option(help="One memory's entries.")] = None,
    actor: Annotated[str | None, typer.Option(help="A key's name, or an actor's id.")] = None,
    log: Literal["operation", "semantic", "compliance"] | None = None,
    action: Annotated[str | None, typer.Option(help="Such as write, recall or erase.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    newest_first: Annotated[bool, typer.Option("--newest-first")] = False,
) -> None:
    """Print matching entries. With --json, one on each line."""
    wanted = {"user_id": user, "subject": subject, "memory_id": memory_id, "actor": actor}
    wanted |= {"log": log, "action": action, "since": since, "until": until}
    with session.connect() as transport:
        size = min(limit or MAX_PAGE, MAX_PAGE)
        found = islice(_entries(transport, {**wanted, "newest_first": newest_first}, size), limit)
        if session.json:
            for entry in found:
                output.json_line(entry)
        else:
            columns = ("entry", "time", "log", "action", "actor", "rule", "purpose", "shown")
            output.table(columns, map(_row, found))


def _row(entry: Entry) -> tuple[object, ...]:
    body = entry.body or {}
    shown = ", ".join(body.get("types") or ())
    if upstream := body.get("upstream"):
        kept = body.get("kept_types") or ()
        masked = ", ".join(kind for kind in body["types"] if kind not in kept)
        parts = {"masked": masked, "in clear": ", ".join(kept)}
        shown = "; ".join([f"to {upstream}", *(f"{k}: {v}" for k, v in parts.items() if v)])
    done = (entry.index, entry.time, entry.log, entry.action, entry.actor_name or entry.actor)
    return (*done, entry.rule, body.get("purpose"), shown)


def _notes(paths: list[Path] | None) -> list[str]:
    """A signature covers exact bytes, so what an editor or a mail program adds is taken off."""
    texts = (inputs.read_text(path, _NOTE_BYTES) for path in paths or ())
    return [text.replace("\r\n", "\n").strip() + "\n" for text in texts]


@command(app)
def export(
    session: Session,
    user: User = None,
    subject: Subject = None,
    since: Since = None,
    until: Until = None,
    format: Annotated[
        Literal["bundle", "csv"] | None, typer.Option(help="By default, a bundle unless FILE.csv.")
    ] = None,
    checkpoints: Checkpoints = None,
    file: Output = None,
) -> None:
    """Write a bundle that verifies offline, or CSV, for a user or a period."""
    from twincore_audit import csv_lines

    wanted = {"user_id": user, "subject": subject, "since": since, "until": until}
    with session.connect() as transport:
        if format == "csv" or (format is None and file and file.suffix.lower() == ".csv"):
            rows = (entry.model_dump() for entry in _entries(transport, wanted))
            # Without the byte-order mark, Excel misreads Chinese.
            inputs.write(file, chain("\ufeff", csv_lines(rows, list(Entry.model_fields))))
        else:
            bundle = transport.call(routes.BUNDLE, {**wanted, "checkpoints": _notes(checkpoints)})
            inputs.write_json(file, bundle)
    if file:
        session.show({"file": str(file)}, f"Wrote {file}.")


@command(app)
def verify(
    session: Session,
    checkpoints: Checkpoints = None,
    bundle: Annotated[Path | None, typer.Option(help="Check this bundle instead.")] = None,
    receipt: Annotated[Path | None, typer.Option(help="Check this receipt instead.")] = None,
    key: Annotated[
        str | None, typer.Option(help="For those two: the verifier key, or a file of keys.")
    ] = None,
    witnesses: Annotated[
        list[str] | None,
        typer.Option(
            "--witness", help="Demand cosignatures: a witness's key, or a policy file. Repeatable."
        ),
    ] = None,
) -> None:
    """Check the ledger's files, a bundle or a receipt. Exit 1 names the first bad entry."""
    from twincore_audit import AuditError, Malformed, Tampered

    if (bundle and receipt) or (key and not (bundle or receipt)) or (receipt and checkpoints):
        raise typer.BadParameter(
            "--key goes with --bundle or --receipt, --checkpoint with neither or a bundle"
        )
    if receipt and witnesses:
        raise typer.BadParameter("a receipt has no cosignatures, so --witness does not go with it")
    policy = reduce(and_, map(_policy, witnesses)) if witnesses else None
    notes = _notes(checkpoints)
    try:
        if document := bundle or receipt:
            result, witnessed = _check_document(session, document, bool(bundle), key, notes, policy)
        else:
            result, witnessed = _check_ledger(session, notes, policy)
    except (Tampered, Malformed) as finding:
        failure = {"ok": False, "index": getattr(finding, "index", None), "reason": str(finding)}
        session.show(failure, f"FAILED: {finding}")
        raise typer.Exit(1) from None
    except AuditError as error:
        raise SetupError(f"The check could not be made: {error}") from None
    details = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in result.items())
    answer: dict[str, object] = {"ok": True, **result}
    text = f"Verified: {details or 'the receipt is as signed'}."
    if witnessed:
        time = f"{witnessed.time:%Y-%m-%dT%H:%M:%SZ}"
        answer["witnessed"] = {"size": witnessed.size, "time": time}
        text += f"\nWitnessed {witnessed}."
        if not bundle and (later := result["entries"] - witnessed.size):
            text += f" Not yet witnessed: {later:,} after it."
    session.show(answer, text)


def _policy(given: str) -> "WitnessPolicy":
    from twincore_audit import Malformed, WitnessPolicy

    is_key = given.count("+") >= 2  # a key is name+id+bytes
    source = "--witness" if is_key else given
    try:
        policy = WitnessPolicy.parse(
            given if is_key else inputs.read_text(Path(given), _NOTE_BYTES)
        )
    except Malformed as error:
        raise SetupError(f"{source}, {error}") from None
    if not policy.witnesses:
        raise SetupError(f"{source} lists no witness.")
    return policy


def _check_ledger(
    session: Session, notes: list[str], policy: "WitnessPolicy | None"
) -> "tuple[dict[str, int], Witnessed | None]":
    settings = session.settings  # first, since it refuses a platform that cannot import these
    from twincore.operations.audit.verify import verify, verify_witnessed
    from twincore.storage.server_store import open_to_read
    from twincore_audit import Tampered

    with (
        closing(open_to_read(settings)) as store,
        session.progress("Verifying") as advance,
    ):
        try:
            if policy:
                checked, witnessed = verify_witnessed(store, policy, notes, advance)
            else:
                checked, witnessed = verify(store, notes, advance), None
        except Unavailable as error:
            if error.code != "storage_damaged":
                raise
            raise Tampered(None, str(error)) from None
    counts = {
        "entries": checked.entries,
        "bodies": checked.bodies,
        "bodies_destroyed": checked.destroyed,
    }
    return counts, witnessed


def _check_document(
    session: Session,
    path: Path,
    is_bundle: bool,
    key: str | None,
    notes: list[str],
    policy: "WitnessPolicy | None",
) -> "tuple[dict[str, int], Witnessed | None]":
    import twincore_audit

    if key is None:
        key = _verifier_keys(session)
    elif key.count("+") < 2:  # a key is name+id+bytes
        key = inputs.read_text(Path(key), _NOTE_BYTES)
    try:
        keys = [twincore_audit.VerifierKey.parse(one) for one in key.split()]
    except twincore_audit.Malformed as error:
        raise SetupError(f"--key: {error}") from None
    content = inputs.read_text(path, _DOCUMENT_BYTES).encode()
    if policy:
        entries, witnessed = twincore_audit.verify_witnessed(content, keys, policy, notes)
        return {"entries": entries}, witnessed
    if is_bundle:
        return {"entries": twincore_audit.verify_bundle(content, keys, notes)}, None
    twincore_audit.verify_receipt(content, keys)
    return {}, None


def _verifier_keys(session: Session) -> str:
    try:
        if not session.would_upgrade:
            return session.call(routes.VERIFIER_KEYS)
    except SetupError as error:
        if error.code != "data_unusable":
            raise
    from twincore.storage.server_store import open_to_read

    # No service starts on a read-only copy, or on an earlier release's directory.
    with closing(open_to_read(session.settings)) as store:
        return "".join(f"{key}\n" for key, _ in store.verifier_keys)


@command(app)
def key(session: Session) -> None:
    """Print the public keys that verify checkpoints, bundles and receipts, newest last."""
    keys = _verifier_keys(session)
    session.show({"keys": keys.split()}, lambda: output.raw(keys))


@command(app)
def checkpoint(
    session: Session,
    publish: Annotated[
        bool, typer.Option("--publish", help="Publish it now, and ask the witnesses.")
    ] = False,
) -> None:
    """Print the signed head. Keep it where the operator cannot change it."""
    with session.connect() as transport:
        if publish:
            transport.call(routes.PUBLISH, {})
        note = transport.call(routes.LEDGER_CHECKPOINT, {})
    session.show({"checkpoint": note}, lambda: output.raw(note))


@command(app)
def report(session: Session, since: Since = None, until: Until = None) -> None:
    """What was processed in a period: purposes, types masked, agents and requests."""
    made = session.call(routes.REPORT, {"since": since, "until": until})
    rows = [
        (section.replace("_", " "), name, _counts(count))
        for section, counts in made.model_dump().items()
        if isinstance(counts, dict)
        for name, count in counts.items()
    ]
    rows.append(("erased", "entries", str(made.erased_entries)))
    session.table(made, ("section", "name", "count"), rows)


def _counts(count: int | dict[str, int]) -> str:
    if isinstance(count, int):
        return f"{count:,}"
    return ", ".join(
        f"{number:,} {name.replace('_', ' ')}" for name, number in count.items() if number
    )
