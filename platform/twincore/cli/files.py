"""import and scan."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from twincore.cli import inputs, output
from twincore.cli.session import Session, User, command
from twincore.errors import Invalid, SetupError, Unavailable

if TYPE_CHECKING:
    from twincore.interfaces.importing.documents.sync import Synced

app = typer.Typer()
Encoding = Annotated[str | None, typer.Option(help="The file's encoding, such as big5.")]


@contextmanager
def _as_file(path: Path) -> Iterator[Path]:
    """Files are read more than once, so standard input is kept in a private one meanwhile."""
    if str(path) != "-":
        if not path.exists():
            raise SetupError(f"There is no file at {path}.", code="no_file")
        yield path
        return
    with tempfile.NamedTemporaryFile(prefix="twincore-") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        yield Path(copy.name)


@command(app, "import")
def import_file(
    session: Session,
    file: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="A document or a folder of them, rows, or chats."),
    ],
    user: User = None,
    kind: Annotated[
        Literal["published"] | None,
        typer.Option(help="Keep the names and contact details, as the table's rule allows."),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete documents whose files have left the folder.")
    ] = False,
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 03/04/2024.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Store documents, rows or chats. Run it again to update or resume: nothing is stored twice."""
    from twincore.interfaces.importing import published, run
    from twincore.interfaces.importing.documents import folder, sync

    if kind and user is not None:
        raise typer.BadParameter("a published document belongs to no user: leave out --user")
    with _as_file(file) as path:
        source = run.Source(path, user, dates, encoding, kind)
        found = folder.find(path, encoding, published=bool(kind))
        if prune and not (found and found.whole):
            raise typer.BadParameter("--prune is for a folder of documents")
        if found and path != file:
            raise Invalid("A document is known by its file's name, so give the file, and not -.")
        total = len(found.documents) if found else run.check(source, output.complain)
        with session.connect(models=True, create=True) as transport:
            if kind:
                published.require_rule(transport)
            with session.progress("Importing") as advance:
                advance(0, total)
                if found:
                    syncing = sync.Sync(source, transport, output.complain)
                    synced = syncing.run(found, lambda n: advance(n, total), prune=prune)
                else:
                    done = run.store(source, transport, lambda n: advance(n, total))
    if found:
        _report(session, synced)
        return
    session.show(
        asdict(done),
        f"{done.rows:,} rows: {done.stored:,} stored, {done.already_stored:,} already there, "
        f"{done.skipped:,} skipped as removed since or as chatter.",
    )


def _report(session: Session, done: "Synced") -> None:
    def some(names: list[str]) -> str:
        return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if names[10:] else "")

    if done.left_out:
        output.complain(f"Left out, as not documents: {some(done.left_out)}.")
    if done.missing:
        output.complain(
            f"Still stored, though no longer in the folder: {some(done.missing)}. "
            "--prune deletes them, unless a file that fails may be their replacement."
        )
    for name, cause in done.failed.items():
        output.complain(f"{name}: {cause}")
    rarer = {"skipped": done.skipped, "removed": done.removed, "failed": len(done.failed)}
    session.show(
        asdict(done),
        f"{done.documents:,} document{'s' * (done.documents != 1)}: {done.stored:,} stored, "
        f"{done.updated:,} updated, {done.already_stored:,} already there"
        + "".join(f", {count:,} {name}" for name, count in rarer.items() if count)
        + ".",
    )
    if done.failed:
        raise typer.Exit(1)


@command(app)
def scan(
    session: Session,
    file: Annotated[Path, typer.Argument(help='JSON Lines of {"text": …}, or - for stdin.')],
    table: Annotated[
        Path | None, typer.Option(help="Use this table's guard policy, not the shipped one's.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Show what the guard would mask. Nothing is stored."""
    import twincore_routing
    from twincore.engine.rulebook import Rulebook
    from twincore.interfaces.importing.files import read_texts
    from twincore.operations.memory.pipeline import findings_of
    from twincore_guard import Content, GuardError, TokenBook

    limit = twincore_routing.MAX_TABLE_BYTES
    text = inputs.read_text(table, limit) if table else twincore_routing.default_table()
    try:
        rules = Rulebook(twincore_routing.parse(text), ())
        with _as_file(file) as path:
            for _ in read_texts(path, encoding):
                pass
            texts = read_texts(path, encoding)
            while contents := [Content(text) for text in islice(texts, 64)]:
                for scanned in rules.scan(contents):
                    masked = rules.guard.mask(scanned, TokenBook(), allocate=True)
                    found = [
                        {"start": one.start, "end": one.end, "type": one.type}
                        for one in findings_of(masked)
                    ]
                    session.show({"text": masked.text, "findings": found}, masked.text)
    except twincore_routing.TableError as error:
        raise Invalid(str(error)) from None
    except GuardError as error:
        raise Unavailable(f"The guard could not run: {error}") from None
