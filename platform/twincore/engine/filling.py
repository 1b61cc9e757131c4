"""Put values in place of tokens: in a text, in JSON, or in a stream of either. It does no I/O.

Whether a token is filled depends only on what comes before it, so a stream gives the same result
however it is cut.
"""

import html
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import regex

from twincore.engine.urls import UrlWatch
from twincore_guard import tokens

# Given a token, and the start of the URL that it is in if it is in one: its value, or None.
Lookup = Callable[[str, str | None], str | None]
# The lookup for a JSON string, given the keys above it.
LookupAt = Callable[[tuple[str, ...]], Lookup]

_TOKEN = regex.compile(
    r"(?P<open><|&lt;|&#60;|&#[xX]3[cC];|\\u003[cC]|%3[cC])"
    r"(?P<type>[A-Z][A-Z0-9_]{0,39})_(?P<number>[1-9][0-9]{0,5})"
    r"(?:>|&gt;|&#62;|&#[xX]3[eE];|\\u003[eE]|%3[eE])"
)
_LONGEST_TOKEN = 6 + 40 + 1 + 6 + 6
_OPENS_JSON = re.compile(r'[\s\[]*(?:\{\s*|\[\s*)"')
_JSON_HEAD = 64

_STRING_PIECE = re.compile(r'[^"\\]+|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]|\\')
_UNFINISHED_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?\Z")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Values:
    """A lookup in a mapping from tokens. `urls` are the beginnings of those that may hold one."""

    def __init__(self, values: Mapping[str, str], urls: Sequence[str] = ()) -> None:
        self._values, self._urls = values, tuple(urls)
        self.filled: dict[str, None] = {}
        self.unfilled: dict[str, None] = {}

    def __call__(self, token: str, url: str | None) -> str | None:
        value = self._values.get(token) if url is None or url.startswith(self._urls) else None
        (self.unfilled if value is None else self.filled)[token] = None
        return value


class Filler:
    """Fills one text, piece by piece. It holds back only what could be the start of a token."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._held = ""
        self._head = ""
        self._urls = UrlWatch()

    def feed(self, chunk: str) -> str:
        text, parts, done = self._held + chunk, [], 0
        for match in _TOKEN.finditer(text):
            parts.append(self._passed(text[done : match.start()]))
            parts.append(self._passed(self._filled(match)))
            done = match.end()
        begun = _TOKEN.search(text, max(done, len(text) - _LONGEST_TOKEN), partial=True)
        end = begun.start() if begun else len(text)
        self._held = text[end:]
        return "".join(parts) + self._passed(text[done:end])

    def finish(self) -> str:
        held, self._held = self._held, ""
        return held

    def _passed(self, text: str) -> str:
        self._head += text[: _JSON_HEAD - len(self._head)]
        self._urls.add(text)
        return text

    def _filled(self, match: regex.Match[str]) -> str:
        """The value is escaped as the token's brackets were, and as its place needs."""
        url, escape = self._urls.current(), match["open"][0]
        value = self._lookup(_spelt(match), url)
        if value is None:
            return match[0]
        if url is not None or escape == "%":
            return quote(value, safe="@")
        value = html.escape(value) if escape == "&" else value
        return _in_json(value) if escape == "\\" or _OPENS_JSON.match(self._head) else value


class JsonFiller:
    """Fills the strings of a JSON text, piece by piece. Their escapes are written anew."""

    def __init__(self, lookup_at: LookupAt) -> None:
        self._lookup_at = lookup_at
        self._held = ""
        # For each open object, the key that is being given a value. None for a list.
        self._keys: list[str | None] = []
        self._expects_key = False
        self._key: list[str] = []
        self._string: Filler | None = None

    def feed(self, chunk: str) -> str:
        text, parts, at = self._held + chunk, [], 0
        while at < len(text):
            if self._string is None:
                parts.append(self._between_strings(text[at]))
                at += 1
            elif text[at] == '"':
                parts.append(self._close(self._string))
                at += 1
            elif _UNFINISHED_ESCAPE.match(text, at) or not (piece := _STRING_PIECE.match(text, at)):
                break
            else:
                is_escape = piece[0][0] == "\\" and len(piece[0]) > 1
                plain = json.loads(f'"{piece[0]}"') if is_escape else piece[0]
                self._key += [plain] * self._expects_key
                parts.append(_in_json(self._string.feed(plain)))
                at = piece.end()
        self._held = text[at:]
        return "".join(parts)

    def finish(self) -> str:
        held, self._held = self._held, ""
        return (_in_json(self._string.finish()) if self._string else "") + held

    def _between_strings(self, mark: str) -> str:
        if mark == '"':
            self._string = Filler(self._look_up)
        elif mark in "{[":
            self._keys.append("" if mark == "{" else None)
        elif mark in "}]":
            del self._keys[-1:]
        if mark in "{[]},:":
            self._expects_key = mark in "{," and bool(self._keys) and self._keys[-1] is not None
        return mark

    def _look_up(self, token: str, url: str | None) -> str | None:
        above = self._keys[:-1] if self._expects_key else self._keys
        return self._lookup_at(tuple(key for key in above if key is not None))(token, url)

    def _close(self, string: Filler) -> str:
        if self._expects_key:
            self._keys[-1], self._key = "".join(self._key), []
        self._string = None
        return _in_json(string.finish()) + '"'


def fill(text: str, lookup: Lookup) -> str:
    filler = Filler(lookup)
    return filler.feed(text) + filler.finish()


def fill_json(text: str, lookup_at: LookupAt) -> str:
    filler = JsonFiller(lookup_at)
    return filler.feed(text) + filler.finish()


def fill_value(value: Any, lookup: Lookup) -> Any:
    """Fill the strings and the keys of parsed JSON."""
    return _rewritten(value, lambda text: fill(text, lookup))


def tokens_in(value: object) -> list[str]:
    """The numbered tokens in a string or in parsed JSON, each once, with plain brackets."""
    found = (match for text in strings_in(value) for match in _TOKEN.finditer(text))
    return list(dict.fromkeys(map(_spelt, found)))


def defused(value: Any, types: Collection[str]) -> Any:
    """Take the numbers out of tokens of these types. Every string keeps its length."""

    def defuse(match: regex.Match[str]) -> str:
        start, end = (at - match.start() for at in match.span("number"))
        number = "?" * (end - start) if match["type"] in types else match["number"]
        return match[0][:start] + number + match[0][end:]

    return _rewritten(value, lambda text: _TOKEN.sub(defuse, text))


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.items() if isinstance(value, dict) else value:
            yield from strings_in(inner)


def _rewritten(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [_rewritten(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    changed: dict[str, Any] = {}
    for position, (key, item) in enumerate(value.items(), 1):
        # Two keys may come out alike, and neither's value may be lost.
        name = change(key)
        while name in changed:
            name = f"{name} ({position})"
        changed[name] = _rewritten(item, change)
    return changed


def _spelt(match: regex.Match[str]) -> str:
    return tokens.spell(match["type"], int(match["number"]))


def _in_json(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)[1:-1]
    return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", escaped)
