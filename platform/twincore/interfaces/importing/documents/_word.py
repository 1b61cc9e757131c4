"""Markdown from a Word file, by way of HTML."""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

import mammoth
from lxml import etree

from twincore.interfaces.importing import _packed
from twincore.interfaces.importing._problem import parsing
from twincore.interfaces.importing.documents._html import from_html

_STYLES = "p[style-name='Title'] => h1.title:fresh"
_TITLE = '<h1 class="title">'
_WITH_TEXT = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")


def from_word(path: Path) -> str:
    _packed.check_office(path)
    with parsing("a Word file"):
        html = mammoth.convert_to_html(
            _without_hidden_text(path),
            style_map=_STYLES,
            include_embedded_style_map=False,
            convert_image=lambda image: [],
        ).value
    if _TITLE in html and "<h1>" in html:  # the headings stand under the title
        html = re.sub(
            r"<h([1-5])>(.*?)</h\1>",
            lambda found: f"<h{int(found[1]) + 1}>{found[2]}</h{int(found[1]) + 1}>",
            html,
        )
    return from_html(html)


def _without_hidden_text(path: Path) -> io.BytesIO:
    """A copy with no pictures. mammoth would read what Word neither shows nor prints."""
    with _packed.archive(path) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        names = [part.filename for part in _packed.office_parts(source)]
        hiding = _hiding(source.read("word/styles.xml")) if "word/styles.xml" in names else set()
        for name in names:
            content = source.read(name)
            if _WITH_TEXT.fullmatch(name) and (hiding or b"vanish" in content):
                content = _shown(content, hiding)
            target.writestr(name, content)
    return copy


def _hiding(styles: bytes) -> set[str]:
    """The styles that hide their text, themselves or by the one that they are based on."""
    hiding: list[str] = []
    heirs: dict[str | None, list[str]] = {}
    for style in _parsed(styles).iterfind("{*}style") if b"vanish" in styles else ():
        name = style.get(f"{{{etree.QName(style).namespace}}}styleId")
        if (hides := _hides(style)) is None:
            heirs.setdefault(_value(style, "{*}basedOn"), []).append(name)
        elif hides:
            hiding.append(name)
    for name in hiding:
        hiding.extend(heirs.pop(name, []))
    return set(hiding)


def _shown(part: bytes, hiding: set[str]) -> bytes:
    root = _parsed(part)
    for run in list(root.iter("{*}r")):
        paragraph = next(run.iterancestors("{*}p"), run)
        styles = {_value(run, "{*}rPr/{*}rStyle"), _value(paragraph, "{*}pPr/{*}pStyle")}
        hides = _hides(run)
        if hides or (hides is None and styles & hiding):
            run[:] = run.findall("{*}fldChar") + run.findall("{*}instrText")  # fields must pair
    return bytes(etree.tostring(root))


def _hides(element: Any) -> bool | None:
    value = _value(element, "{*}rPr/{*}vanish")
    return None if value is None else value not in ("0", "false", "off")


def _value(element: Any, path: str) -> str | None:
    found = element.find(path)
    return None if found is None else str(found.get(f"{{{etree.QName(found).namespace}}}val", ""))


def _parsed(part: bytes) -> Any:
    return etree.fromstring(part, etree.XMLParser(resolve_entities=False))
