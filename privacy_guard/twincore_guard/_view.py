"""The text as recognizers read it, with a map back to the text as it was written."""

import html
import json
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

import regex

from twincore_guard._breaks import breaks
from twincore_guard._markup import markup
from twincore_guard._pacing import STRIDE, paced, strides
from twincore_guard._spoken import spoken_digits

# Stands for anything already masked, so that neither a token's type nor its number sways a reader.
HIDDEN = "■"

Edit = tuple[int, int, str]

# Each level of JSON inside JSON doubles the backslashes. A run of them is never taken apart.
_RUN = r"\\{1,1024}+"
_UNICODE = (
    rf"{_RUN}u[dD][89abAB]\p{{AHex}}{{2}}{_RUN}u[dD][c-fC-F]\p{{AHex}}{{2}}|{_RUN}u\p{{AHex}}{{4}}"
    rf"|{_RUN}U000\p{{AHex}}{{5}}"
)
# These cannot be a Windows path, so they are escapes even in a value that was cut from its JSON.
_SURE_ESCAPE = (
    rf"{_UNICODE}|{_RUN}n(?<=@[\w.-]{{0,60}}{_RUN}n)"
    rf"|{_RUN}(?:r{_RUN}n|[nt](?!\p{{Ll}})|'(?=\p{{L}})|x[a-f]\p{{AHex}})"
)
_DOUBLED = r"''(?<=\p{L}'')(?=\p{L})"
_ENTITY = r"&(?:#\d{2,6}|#[xX]\p{AHex}{2,5}|[A-Za-z]{2,8});"
_ODD = rf"{_DOUBLED}|{_ENTITY}|%40|\p{{Latin}}[\u0300-\u036f]{{1,4}}|[^\x20-\x7e\n\u4e00-\u9fff]"
# An escaped surrogate pair.
_LONGEST_ODD = 2 * (1024 + 5)
_IN_PROSE = regex.compile(rf"{_SURE_ESCAPE}|{_RUN}|{_ODD}")
_ODD_RUN = r"(?:\\\\){0,511}+\\"
_IN_JSON = regex.compile(rf"""{_UNICODE}|{_ODD_RUN}(?:[nrtbf"'/]|x\p{{AHex}}{{2}})|{_RUN}|{_ODD}""")
_IN_NESTED_JSON = regex.compile(
    rf"""{_UNICODE}|{_ODD_RUN}["']|{_RUN}(?:[nrtbf/]|x[a-f]\p{{AHex}})?|{_ODD}"""
)
_IN_VALUE = regex.compile(rf"""{_SURE_ESCAPE}|{_RUN}["/]|{_RUN}|{_DOUBLED}""")
_ANY_ESCAPE = regex.compile(rf"{_RUN}[nt]|{_IN_VALUE.pattern}")
_TABBED_LINES = regex.compile(r"\t[^\t\n]*+\n[^\t\n]*+\t")
_TAB_AFTER_A_NUMBER = regex.compile(r"\t(?<=\d\t)")
_LINE_END = regex.compile(r" ?\n[ >]*")
_LOOKS_LIKE_JSON = regex.compile(r""""\s{0,40}[:\]}]|': ['\[{]|\A\s*+["\[{]""")
_LOOKS_NESTED = regex.compile(r"""\\["'](?: ?:|\])|'[\[{]{1,2}"|"[\[{]{1,2}'""")
_DRIVE = regex.compile(r"""\b[A-Za-z]:(\\++)[^"':]{0,200}\Z""", regex.REVERSE)
_BEFORE_A_STRING = regex.compile(r"(?:[\[{]|[\d\"el\]}],|\":)(?: |\\++n){0,40}\Z", regex.REVERSE)
_AFTER_A_STRING = regex.compile(r"(?: |\\++n){0,40}(?:[:\]}]|,(?: |\\++n){0,40}[\\\d\[{])")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
_PLAIN_FORMS = {
    **dict.fromkeys("‐‑‒–−﹘⁃˗", "-"),
    **dict.fromkeys("‘’ʼ", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("・•‧", "·"),
    **dict.fromkeys("\v\f\x85\u2028\u2029", "\n"),
    "\r": "",
    "%40": "@",
    "\r\n": "\n",
}


class View:
    """`source` with some ranges replaced. Edits are in order and do not overlap.

    A view of a view maps back to the first one's source.
    """

    def __init__(self, source: "str | View", edits: Iterable[Edit]) -> None:
        self._under = source if isinstance(source, View) else None
        source = source.text if isinstance(source, View) else source
        parts: list[str] = []
        # For each edit that changes the length: its range here, and its range in the source.
        self._starts: list[int] = []
        self._moves: list[tuple[int, int, int]] = []
        done = shift = 0
        for start, end, replacement in paced(edits):
            parts += source[done:start], replacement
            done = end
            if len(replacement) != end - start:
                self._starts.append(start + shift)
                self._moves.append((start + shift + len(replacement), start, end))
                shift += len(replacement) - (end - start)
        self.text: str = "".join(parts) + source[done:]

    def source_range(self, start: int, end: int) -> tuple[int, int]:
        """The smallest range of the source that covers a non-empty range of this view."""
        start, end = self._origin(start)[0], self._origin(end - 1)[1]
        return self._under.source_range(start, end) if self._under else (start, end)

    def position(self, at: int) -> int:
        """Where a position in the source is in this view."""
        at = self._under.position(at) if self._under else at
        index = bisect_left(self._moves, at, key=lambda move: move[1]) - 1
        if index < 0:
            return at
        end, _, source_end = self._moves[index]
        return end + max(at - source_end, 0)

    def _origin(self, at: int) -> tuple[int, int]:
        index = bisect_right(self._starts, at) - 1
        if index >= 0:
            end, source_start, source_end = self._moves[index]
            if at < end:
                return source_start, source_end
            at += source_end - end
        return at, at + 1


def normalise(text: str) -> View:
    """Undo what hides an identifier: width, invisible characters, escapes, markup, number words."""
    view = _mended(View(text, _plain_edits(text)))
    # In a table, a number ends with its cell. Any other tab is read as a space.
    if _TABBED_LINES.search(view.text, concurrent=False):
        tabs = _TAB_AFTER_A_NUMBER.finditer(view.text, concurrent=False)
        view = View(view, ((*tab.span(), " | ") for tab in tabs))
    view.text = view.text.replace("\t", " ")
    return view


def plain_spelling(type: str, value: str) -> str:
    """A vault's value without the escapes, markup, line ends and number words that it came in."""
    # Other types may have a backslash of their own, as CORP\nora does.
    escape = _ANY_ESCAPE if type in ("PERSON", "STREET_ADDRESS") else _IN_VALUE
    value = escape.sub(lambda match: _in_value(match[0]), value, concurrent=False)
    value = value.replace("\r\n", "\n")
    if type == "STREET_ADDRESS":  # Its lines and its words are its own.
        return View(value, markup(value)).text
    return _LINE_END.sub(" ", _mended(View(value, ())).text)


def _in_value(escape: str) -> str:
    plain = unescaped(escape) if escape.strip("\\") else "\\"
    return escape if unicodedata.category(plain[0]) == "Cs" else plain


def _mended(view: View) -> View:
    for undo in (markup, spoken_digits, breaks):
        if edits := undo(view.text):
            view = View(view, edits)
    return view


def _plain_edits(text: str) -> Iterator[Edit]:
    marks = ("\\", "%", "&", "''")
    if text.isascii() and text.isprintable() and not any(mark in text for mark in marks):
        return
    # Outside JSON a backslash is more often a Windows path, as in C:\Users\nora.
    odd = _IN_PROSE
    if "\\" in text and _LOOKS_LIKE_JSON.search(text):
        odd = _IN_NESTED_JSON if _LOOKS_NESTED.search(text) else _IN_JSON
    for match in paced(_odd_matches(odd, text)):
        start, end = match.span()
        if match[0] in "—―":
            between_digits = text[max(start - 2, 0) : start].strip()[-1:].isdigit()
            plain = "-" if between_digits and text[end : end + 2].strip()[:1].isdigit() else "—"
        elif match[0] == "\r" and text[end : end + 1] not in "\r\n":
            plain = "\n"
        elif match[0].endswith('\\"'):
            # A quote within a string's words must not read as that string's end.
            plain = '"' if odd is _IN_NESTED_JSON and _bounds_a_string(text, start, end) else "'"
        elif odd is _IN_NESTED_JSON and _is_in_a_path(match):
            end, plain = end - 1, "\\"
        else:
            plain = _plain(match[0])
        if plain != match[0]:
            yield start, end, plain


def _bounds_a_string(text: str, start: int, end: int) -> bool:
    return bool(
        _AFTER_A_STRING.match(text, end, concurrent=False)
        or _BEFORE_A_STRING.match(text, max(start - 80, 0), start, concurrent=False)
    )


def _is_in_a_path(match: regex.Match[str]) -> bool:
    """Whether what looks like an escape has as many backslashes as the drive before it."""
    if not match[0].startswith("\\\\") or match[0].lstrip("\\") not in tuple("nrtbf"):
        return False
    start = max(match.start() - 210, 0)
    drive = _DRIVE.match(match.string, start, match.end(), concurrent=False)
    return bool(drive and drive[1] == match[0][:-1])


def _odd_matches(odd: regex.Pattern[str], text: str) -> Iterator[regex.Match[str]]:
    done = 0
    for start in strides(text):
        end = start + STRIDE
        for match in odd.finditer(text, max(start, done), end + _LONGEST_ODD, concurrent=False):
            if match.start() < end:
                done = match.end()
                yield match


def unescaped(escape: str) -> str:
    """What one escape stands for, however many backslashes it has."""
    parts = [part for part in escape.split("\\") if part]
    if not parts:
        return escape
    if parts[0][0] in "xU":
        return chr(int(parts[0][1:], 16))
    return "'" if parts[0][0] == "'" else str(json.loads('"\\' + "\\".join(parts) + '"'))


@lru_cache(maxsize=4096)
def _plain(odd: str) -> str:
    if odd[0] == "&" and len(odd) > 1:
        character = html.unescape(odd)
        # An escaped bracket must not make a token or a tag.
        return _plain(character) if len(character) == 1 and character not in "<>" else odd
    if odd[0] in "\\'":
        odd = unescaped(odd) if odd.strip("\\") else "\\"
    if odd in _PLAIN_FORMS:
        return _PLAIN_FORMS[odd]
    if _INVISIBLE.match(odd):
        return ""
    if odd.isspace():
        return odd if odd in "\n\t" else " "
    if odd.isdecimal():
        return str(int(odd))
    if unicodedata.category(odd[0]) == "Cs":
        return "\ufffd"
    plain = unicodedata.normalize("NFKC", odd)
    # A few ligatures unfold into whole sentences, which would multiply the work.
    return _PLAIN_FORMS.get(plain, plain) if len(plain) <= 3 else odd
