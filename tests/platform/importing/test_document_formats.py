"""The files in `saved` are the two policies as LibreOffice saves them, with page numbers."""

import io
import zipfile
import zlib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from twincore import Invalid
from twincore.interfaces.importing import _packed
from twincore.interfaces.importing.documents import _streams, folder, formats

SAVED = Path(__file__).with_name("saved")
OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def policy(language):
    return (SAVED / f"policy_{language}.md").read_text().strip()


def text_of(path, notes=None, encoding=None):
    return formats.read(path, encoding, (notes if notes is not None else []).append).strip()


def pdf(*pages):
    """A page is a list of drawing commands, or of (x, y, text) in ten-point Courier."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 800]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier>>",
    ]
    for n, page in enumerate(pages):
        drawn = "\n".join(
            one if isinstance(one, str) else "BT /F 10 Tf {} {} Td ({}) Tj ET".format(*one)
            for one in page
        )
        objects += [
            f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {5 + 2 * n} 0 R>>",
            f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("suffix", ["md", "docx", "pdf"])
def test_each_format_gives_the_markdown_that_it_was_made_from(language, suffix):
    assert text_of(SAVED / f"policy_{language}.{suffix}") == policy(language)


@pytest.mark.parametrize(
    ("language", "encoding", "declared"),
    [("en", "utf-16", ""), ("zh", "gbk", "gb2312"), ("zh", "utf-8", "gb2312"), ("zh", "gbk", "")],
)
def test_a_web_page_gives_its_content_in_any_encoding(saved, language, encoding, declared):
    body = MarkdownIt().enable("table").render(policy(language))
    page = (
        f"<html><head><meta charset='{declared}'><title>Home</title><style>p{{}}</style></head>"
        f"<body><nav><a href='/'>Shop</a></nav><script>track()</script>{body}"
    )
    content = page.replace("\n", "\r\n").encode(encoding)
    assert text_of(saved(content, "policy.HTM")) == policy(language)


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<title>Fees</title><p>None", "# Fees\n\nNone"),
        ("<meta charset=shift_jis><p>返品".encode("shift_jis"), "返品"),
        ("<p>Ring 020&nbsp;<b>7946</b>\n0018", "Ring 020 7946 0018"),
        ("<details><summary>Why?</summary>Rust</details>", "**Why?**\n\nRust"),
        ("<table><tr><td><h2>Fees</h2><p>None<td>Menu</table>", "## Fees\n\nNone\n\nMenu"),
        (
            "<table><caption>Fees</caption><col><tr><td colspan=2>Model<td>Day"
            "<tr><td rowspan=2>Town<td>a|b<td>1<tr><td>c<br>d<td>2</table>",
            "Fees\n\n| Model | | Day |\n| --- | --- | --- |\n"
            "| Town | a\\|b | 1 |\n| Town | c d | 2 |",
        ),
        ("<p>£50<sup>1</sup> on the 2<sup>nd</sup>", "£50¹ on the 2nd"),
        ("<p>请找王\n  丽华<!-- 旧\n的 --><pre>一\n二</pre>", "请找王丽华\n\n```\n一\n二\n```"),
        ("<font>a " * 600, "a " * 599 + "a"),
    ],
    ids=range(9),
)
def test_untidy_html(saved, page, text):
    assert text_of(saved(page, "page.html")) == text


def test_text_as_windows_and_macos_save_it(saved):
    content = "#\xa0Cafe\u0301\r\n\r\nOpen".encode("utf-16")
    assert text_of(saved(content, "a.txt")) == "# Caf\xe9\n\nOpen"


def test_a_pdf_s_sentence_runs_on_over_columns_pages_and_footers(saved):
    def page(number, *lines):
        return [*lines, (50, 30, f"Terms of hire, page {number}")]

    first = [
        (50, 700, "The management of each shop will ring"),
        (50, 688, "you back, or you can ask for the man-"),
    ]
    second = [(320, 700, "agement at any hour of day on +44 20")]
    content = pdf(page(1, *first, *second), page(2, (50, 700, "7946 0018.")))
    assert text_of(saved(content, "a.pdf")) == (
        "The management of each shop will ring you back, or you can ask for the management at any "
        "hour of day on +44 20 7946 0018.\n\nTerms of hire"
    )


def test_a_pdf_s_table_goes_on_over_a_page(saved):
    def page(*rows):
        rules = [f"{x} {y} 100 20 re S" for x in (50, 150) for y in (380, 400)]
        cells = [(55 + 100 * c, 405 - 20 * r, rows[r][c]) for r in (0, 1) for c in (0, 1)]
        return rules + cells

    content = pdf(page("AB", "12"), page("AB", "34"), page("56", "78"))
    assert text_of(saved(content, "a.pdf")).split("\n") == [
        f"| {a} | {b} |" for a, b in ("AB", ["---"] * 2, "12", "34", "56", "78")
    ]


def test_a_pdf_s_table_needs_no_rules_below_a_bold_header(saved):
    bold = [f"BT /B 10 Tf {x} 500 Td ({word}) Tj ET" for x, word in ((50, "Day"), (90, "Ring"))]
    rows = [(50, 486, "Mon"), (90, 486, "+44 20"), (90, 474, "7946 0018")]
    content = pdf([*bold, *rows, (50, 460, "Sun"), (90, 460, "No"), (50, 440, "Or write.")])
    font = b"/F 3 0 R/B<</Type/Font/Subtype/Type1/BaseFont/Courier-Bold>>"
    assert text_of(saved(content.replace(b"/F 3 0 R", font), "a.pdf")) == (
        "| Day | Ring |\n| --- | --- |\n| Mon | +44 20 7946 0018 |\n| Sun | No |\n\nOr write."
    )


@pytest.mark.parametrize(
    ("footer", "kept"),
    [("Page {} of 9", ""), ("{} / 9", ""), ("Terms - Page {}", "Terms"), ("{} | Terms", "Terms")],
)
def test_a_pdf_s_pages_may_be_numbered_from_after_its_cover(saved, footer, kept):
    bodies = [(50, 700, "You can ring the shop at any hour on +44 20"), (50, 700, "7946 0018.")]
    pages = [[body, (50, 30, footer.format(n))] for n, body in enumerate(bodies, 1)]
    assert text_of(saved(pdf([], *pages), "a.pdf")) == (
        f"You can ring the shop at any hour on +44 20 7946 0018.\n\n{kept}".strip()
    )


def test_a_pdf_s_running_header_is_no_table(saved):
    top = [f"BT /B 10 Tf {x} 770 Td ({word}) Tj ET" for x, word in ((50, "Shop"), (400, "Terms"))]
    top += [(50, 758, "Leeds"), (400, 758, "Final")]
    content = pdf([*top, (50, 600, "One.")], [*top, (50, 600, "Two.")])
    font = b"/F 3 0 R/B<</Type/Font/Subtype/Type1/BaseFont/Courier-Bold>>"
    assert text_of(saved(content.replace(b"/F 3 0 R", font), "a.pdf")) == (
        "One.\n\nTwo.\n\nShop | Terms\n\nLeeds | Final"
    )


def test_a_pdf_s_footnote_mark_is_no_digit_of_a_price(saved):
    line = "BT /F 10 Tf 50 400 Td (It costs 50) Tj /F 7 Tf 3 Ts (1) Tj 0 Ts ( or 9) Tj ET"
    assert text_of(saved(pdf([line]), "a.pdf")) == "It costs 50¹ or 9"


def test_word_s_hidden_text_is_left_out_and_headings_stand_under_the_title(saved):
    def paragraph(style, *runs):
        inner = "".join(f"<w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t></w:r>" for look, text in runs)
        return f"<w:p><w:pPr><w:pStyle w:val='{style}'/></w:pPr>{inner}</w:p>"

    styles = {
        "Title": "<w:name w:val='Title'/>",
        "Heading1": "<w:name w:val='heading 1'/>",
        "Hint": "<w:rPr><w:vanish/></w:rPr>",
        "Note": "<w:basedOn w:val='Hint'/>",
    }
    body = [
        paragraph("Title", ("", "Terms")),
        paragraph("Heading1", ("", "Fees"), ("<w:vanish/>", "old")),
        paragraph("Note", ("", "never"), ("<w:vanish w:val='0'/>", "None")),
        paragraph("Normal", ("<w:rStyle w:val='Hint'/>", "ask")),
    ]
    parts = {
        "styles": "".join(
            f"<w:style w:type='paragraph' w:styleId='{name}'>{look}</w:style>"
            for name, look in styles.items()
        ),
        "document": f"<w:body>{''.join(body)}</w:body>",
    }
    space = "xmlns:w='http://schemas.openxmlformats.org/wordprocessingml/2006/main'"
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {space}>{xml}</w:{name}>")
    assert text_of(saved(content.getvalue(), "a.docx")) == "# Terms\n\n## Fees\n\nNone"


def test_a_scanned_page_among_others_is_reported(saved):
    notes = []
    assert text_of(saved(pdf([(50, 400, "Terms")], [PICTURE]), "a.pdf"), notes) == "Terms"
    assert notes == ["these pages are pictures, and were not read: 2"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.pdf", pdf([PICTURE], []), "OCR"),
        ("stamped.pdf", pdf([PICTURE, (50, 20, "Scanned with a phone")]), "OCR"),
        ("locked.pdf", (SAVED / "locked.pdf").read_bytes(), "encrypted"),
        ("cut.pdf", (SAVED / "policy_en.pdf").read_bytes()[:900], "cannot be read as a PDF"),
        ("error-page.pdf", b"<html>Not found", "not the .pdf file"),
        ("locked.docx", OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("old.doc", OLD_OFFICE, "save it as .docx"),
        ("letter.rtf", rb"{\rtf1 Dear}", "save it as .docx"),
        ("cut.docx", (SAVED / "policy_en.docx").read_bytes()[:900], "damaged"),
        ("empty.md", b" \n", "no text"),
        ("app.html", b"<title>App</title><script>draw()</script>", "no text"),
        ("long.txt", "长".encode() * 180_000, "512 kB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(saved, name, content, cause):
    with pytest.raises(Invalid, match=cause):
        text_of(saved(content, name))


@pytest.mark.parametrize(
    ("filters", "pack"),
    [
        ("/Fl", zlib.compress),
        ("/Fl/Fl", lambda data: zlib.compress(zlib.compress(data))),
        ("/Fl", lambda data: zlib.compress(data)[:-1] + b"?"),
        ("/RL", lambda data: b"\x3f" + data[:64] + b"\x81 " * (len(data) // 128) + b"\x80"),
    ],
    ids=["deflated", "twice", "wrong checksum", "runs"],
)
def test_a_pdf_that_expands_past_the_limit_is_refused(saved, monkeypatch, filters, pack):
    def packed(size):
        page = pack(b"BT /F 10 Tf 50 400 Td (Terms) Tj ET".ljust(size)).hex()
        content = pdf([page], [page]).replace(b"<</Length", f"<</F[/AHx{filters}]/Length".encode())
        return saved(content, "a.pdf")

    monkeypatch.setattr(_streams, "MAX_EXPANDED_BYTES", 2**20)
    assert "Terms" in text_of(packed(200))
    with pytest.raises(Invalid, match="expands to more than 1 MB"):
        text_of(packed(600_000))  # each page is within it


def test_a_word_file_that_expands_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(_packed, "MAX_OFFICE_BYTES", 2**20)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * (2**20 + 1))
    with pytest.raises(Invalid, match="expands to more than 1 MB"):
        text_of(saved(content.getvalue(), "a.docx"))


@pytest.mark.parametrize(
    ("name", "content", "is_document"),
    [
        ("a.md", "# Style\n\n## Text\nUse serifs.\n", True),
        ("a.md", "Run it:\n```text\nok\n```\n", True),
        ("a.txt", "Style\n\nText\nUse serifs.\n", True),
        ("a.txt", "[Draft] Reach us by phone, text, or post.\n", True),
        ("a.txt", "text\nfirst\nsecond\n", False),
        ("a.txt", "Notes\n\nText\tUser ID\nfirst\tu1\n", False),
        ("a.txt", "content,user_id\nfirst,u1\n", False),
        ("a.txt", "text,user\nfirst,u1\n", False),
        ("a.txt", '{"text": "first"}\n', False),
        ("a.txt", '```json\n{"text": "first"}\n```', False),
        ("a.csv", "text\nfirst\n", False),
    ],
)
def test_prose_is_told_from_rows(saved, name, content, is_document):
    assert bool(folder.find(saved(content, name), None)) == is_document


def test_markdown_with_no_name_is_not_taken_for_rows(refusal):
    assert "ends in .md" in refusal("# Style\n\n## Text\nUse serifs.\n", "piped")
