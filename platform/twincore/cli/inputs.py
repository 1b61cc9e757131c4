"""Files and JSON that a command is given, and files that it writes."""

import io
import json
import sys
from collections.abc import Iterable
from pathlib import Path

from twincore.cli import output
from twincore.errors import Invalid, SetupError
from twincore.schemas import strict_json


def read_text(path: Path, limit: int) -> str:
    """`-` is standard input. Line ends stay as they are."""
    from twincore.interfaces.importing.encoding import encoding_of

    limit = 2 * limit + 2  # UTF-16 takes twice the room, and has a mark
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise Invalid(f"{path} is larger than {limit:,} bytes.")
        return content.decode(encoding_of(io.BytesIO(content))).removeprefix("\ufeff")
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.", code="no_file") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def json_option(name: str, text: str | None) -> object:
    try:
        return text and strict_json.loads(text)
    except ValueError:
        raise Invalid(f'{name}: must be a JSON object, such as {{"floor": 4}}') from None
    except strict_json.BadJson as error:
        raise Invalid(f"{name}: {error}") from None


def write_json(path: Path | None, document: object, indent: int | None = None) -> None:
    write(path, [json.dumps(document, ensure_ascii=False, indent=indent), "\n"])


def write(path: Path | None, parts: Iterable[str]) -> None:
    """To standard output, or to a file that only its owner can read."""
    if path is None:
        for part in parts:
            output.raw(part)
        return
    try:
        path.touch(mode=0o600)
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(parts)
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}.", code="no_file") from None
