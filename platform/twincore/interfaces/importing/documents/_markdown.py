"""A Markdown file as its reader sees it, without what is there for authors and site generators."""

import re
import tomllib
from collections.abc import Callable

import yaml
from markdown_it import MarkdownIt

from twincore.interfaces.importing._problem import ImportProblem
from twincore.interfaces.importing.documents.formats import TOO_LONG
from twincore.schemas.fields import MAX_TEXT_BYTES

_FRONT = re.compile(
    r"\s*(?P<mark>---|\+\+\+)[ \t]*\n(?P<fields>(?:#.*\n)*[\w-]+ *[:=](?s:.*?))^(?P=mark)[ \t]*$",
    re.MULTILINE,
)
# Code in a line is matched so that it can be passed over. A comment's end is found apart.
_OPENING = re.compile(r"(?<!`)(`{1,3})(?!`)[^\n]{1,500}?\1|(?P<comment><!--|\{/\*)")
_CLOSING = {"<!--": "-->", "{/*": "*/}"}
_IMPORT = re.compile(r"import [\w{*][^'\"\n]{0,300} from ['\"][^'\"\n]+['\"];?\s*")
# A picture that the file holds: in place, or as Google Docs defines one at the end.
_DATA = r"<?data:image/[\w.+-]{1,20};base64,[\w+/=]++>?"
_PICTURE = re.compile(
    rf"!\[(?P<label>[^\[\]\n]*+)\]\({_DATA}\)|^\[[^\]\n]++\]: *{_DATA}|{_DATA}", re.MULTILINE
)
_TITLE = re.compile(r"# .*|.+\n=+ *(?=\n)")
_ANCHOR = re.compile(r" \{ ?#[\w-]+ ?\}\s*$")


def from_markdown(source: str, note: Callable[[str], None]) -> str:
    source = _PICTURE.sub(lambda found: found["label"] or "", source)
    if len(source) > 2 * MAX_TEXT_BYTES:
        raise ImportProblem(TOO_LONG)
    fields, body = _front_matter(re.sub(r"\r\n?", "\n", source))
    if str(fields.get("draft")).lower() == "true" or fields.get("published") == "false":
        note("its front matter marks it as a draft, but it is read like any other")
    lines, code = body.split("\n"), set[int]()
    for token in MarkdownIt().disable(["inline", "html_block"]).parse(body):
        first, end = token.map or (0, 0)
        if token.type == "fence":
            code.update(range(first, end))
        elif token.type == "heading_open":
            lines[first] = _ANCHOR.sub("", lines[first])
        elif token.type == "paragraph_open" and all(map(_IMPORT.fullmatch, lines[first:end])):
            lines[first:end] = [""] * (end - first)
    text = _uncommented(lines, code)
    if not fields:
        return text
    text = text.strip("\n")
    title, about = (_one_line(fields.get(name)) for name in ("title", "description"))
    heading = title and f"# {title}"
    if own := _TITLE.match(text):
        heading, text = own[0], text[own.end() :].lstrip("\n")
    return "\n\n".join(filter(None, [heading, "" if about in text else about, text]))


def _one_line(value: object) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


def _front_matter(text: str) -> tuple[dict[str, object], str]:
    """Its fields, and the text below it."""
    if not (found := _FRONT.match(text)):
        return {}, text
    try:
        if found["mark"] == "+++":
            fields = tomllib.loads(found["fields"])
        else:
            fields = yaml.load(found["fields"], yaml.BaseLoader)  # which gives only strings
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        raise ImportProblem(
            "its front matter is not valid YAML or TOML: put quotes around a value that holds a "
            "colon, or a blank line after a first `---` that is only a rule"
        ) from None
    return (fields, text[found.end() :]) if isinstance(fields, dict) else ({}, text)


def _uncommented(lines: list[str], code: set[int]) -> str:
    """A comment that is never closed stays, as does one that is shown as code."""
    text = "\n".join(lines)
    # The same length, so that a place in one is that place in the other.
    prose = "\n".join(" " * len(line) if n in code else line for n, line in enumerate(lines))
    last = {opening: prose.rfind(closing) for opening, closing in _CLOSING.items()}
    kept, start, at = [], 0, 0
    while found := _OPENING.search(prose, at):
        at, opening = found.end(), found["comment"]
        if opening and last[opening] >= at:
            kept.append(text[start : found.start()])
            start = at = prose.index(_CLOSING[opening], at) + len(_CLOSING[opening])
    return "".join([*kept, text[start:]])
