"""The templates, in each language. English is the source, and the files in `zh/` translate it."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib import resources

import jinja2

from twincore.interfaces.console import diagrams, form_errors, labels
from twincore.schemas.actions import Action
from twincore.schemas.terms import TERMS
from twincore_guard import tokens
from twincore_routing import Message

LANGUAGES = {"en": "en", "zh": "zh-Hans"}


def preferred(accept_language: str) -> str:
    """The first language of the browser's that the console has. Browsers list the best first."""
    spoken = (part.strip().lower()[:2] for part in accept_language.split(","))
    return next((language for language in spoken if language in LANGUAGES), "en")


@cache
def catalogue(language: str) -> Mapping[str, str]:
    if language == "en":
        return {}
    parts = resources.files(__package__).joinpath(language).iterdir()
    known = {text: said for part in parts for text, said in json.loads(part.read_bytes()).items()}
    terms = dict(said for kind in TERMS.values() for said in kind.values())
    return {action.label: action.chinese for action in Action} | terms | known


def _moment(time: datetime | str, shape: str) -> str:
    parsed = datetime.fromisoformat(time) if isinstance(time, str) else time
    return parsed.astimezone(UTC).strftime(shape)


@cache
def templates(language: str) -> jinja2.Environment:
    known = catalogue(language)

    def say(text: str) -> str:
        """Unlike `_`, this is for any text: its result is escaped."""
        return known.get(text, text)

    def count(one: str, many: str, number: int) -> str:
        return known.get(many) or (one if number == 1 else many)

    def label(value: str, kind: str) -> str:
        return say(labels.KINDS[kind][value]) if value in labels.KINDS[kind] else value

    def told(text: str) -> str | None:
        """One of the service's sentences in this language, or None if it has only English."""
        if isinstance(text, Message):
            return text.translated(say, label) if known else str(text)
        return known.get(text)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.i18n"],
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.install_gettext_callables(say, count, newstyle=True)  # type: ignore[attr-defined]
    environment.globals.update(labels=labels.KINDS, lang=LANGUAGES[language], known=known)
    environment.filters.update(
        say=say,
        told=told,
        label=label,
        options=lambda values, kind: [(value, label(value, kind)) for value in values],
        plainly=form_errors.plainly,
        diagram=diagrams.of,
        day=lambda time: _moment(time, "%Y-%m-%d"),
        minute=lambda time: _moment(time, "%Y-%m-%d %H:%M"),
        clock=lambda time: _moment(time, "%H:%M:%S"),
        number=lambda value: f"{value:,}",
        pieces=re.compile(f"({tokens.ANY.pattern})").split,  # every second piece is a token
        quoted=re.compile("`([^`]+)`").split,  # every second piece stood in backticks
        as_json=lambda value: json.dumps(value, ensure_ascii=False),
        listed=lambda values: ("、" if language == "zh" else ", ").join(map(str, values)),
    )
    return environment
