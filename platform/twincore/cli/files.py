"""import and scan."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from twincore.cli import inputs
from twincore.cli.session import Session, User, command
from twincore.errors import Invalid, SetupError, Unavailable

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
    file: Annotated[Path, typer.Argument(help="CSV, JSON or JSON Lines.")],
    user: User = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 03/04/2024.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Store each row of a file. Run it again to resume: no row is stored twice."""
    from twincore.interfaces.importing import run

    with _as_file(file) as path:
        source = run.Source(path, user, dates, encoding)
        total = run.check(source)
        with (
            session.connect(models=True, create=True) as transport,
            session.progress("Importing") as advance,
        ):
            advance(0, total)
            done = run.store(source, transport, lambda rows: advance(rows, total))
    session.show(
        asdict(done),
        f"{done.rows:,} rows: {done.stored:,} stored, {done.already_stored:,} already there, "
        f"{done.skipped:,} skipped as removed since or as chatter.",
    )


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
