import io
import re
import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.styles import Font

from twincore.interfaces.importing.documents import folder, formats


def workbook(*sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_cells_are_read_as_the_sheet_shows_them(read):
    def change(book):
        book.active["B4"].number_format = "000"
        book.active.merge_cells("C4:C5")

    rows = [
        ["March's chats"],
        [],
        ["Text", "User ID", "session_id", "occurred_at", "importance", "pinned"],
        ["one_x000D_\ntwo", 7, "s1", datetime(2024, 3, 4, 15, 30), 0.25, True],
        [42, 13812345678.0, None, None, "n/a"],
        [],
        ["川菜", "u3"],
    ]
    first = {"occurred_at": "2024-03-04T15:30:00Z", "importance": 0.25, "pinned": True}
    assert read(workbook(rows, change=change), "a.xlsx") == [
        {"text": "one\ntwo", "user_id": "007", "session_id": "s1", **first},
        {"text": "42", "user_id": "13812345678", "session_id": "s1"},
        {"text": "川菜", "user_id": "u3"},
    ]


def test_a_formula_gives_its_saved_result(read):
    """As Excel saves them: openpyxl cannot write a formula's result."""
    source = zipfile.ZipFile(io.BytesIO(workbook([["text", "speaker"], ["=1", "=2"]])))
    cells = b'<c r="A2" t="str"><f>X</f><v>a</v></c><c r="B2" t="str"><f>Y</f><v></v></c>'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as saved:
        for name in source.namelist():
            saved.writestr(name, re.sub(b'<c r="A2".*</c>', cells, source.read(name)))
    assert read(content.getvalue(), "a.xlsx") == [{"text": "a"}]


def test_every_sheet_is_read_or_reported(read):
    def hide(book):
        book.worksheets[3].sheet_state = "hidden"

    sheets = [["Read me"]], [["text"], ["a"]], [["text"], ["b"]], [["text"], ["old"]], []
    notes = []
    rows = read(workbook(*sheets, change=hide), "a.xlsx", note=notes.append)
    assert rows == [{"text": "a"}, {"text": "b"}]
    assert [note[:7] for note in notes] == ["Sheet 1", "Sheet 4"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([["text", "user_id"], ["a", '="u"&1']], "row 2, column 2: a formula has no saved result"),
        ([["text", "user_id"], ["a", "#REF!"]], "row 2, column 2: the cell shows an error"),
        ([["text", "user_id"], ["a", 110101199003077777]], "row 2, `user_id`: a spreadsheet has"),
        ([["text"], ["a", None, "zzz"]], "row 2: column 3 has a value but no name"),
        ([["zzz", "u1"], ["text", "user_id"]], "row 1: this looks like data"),
        ([["content"], ["zzz"]], "no header with a column named `text`"),
    ],
)
def test_a_fault_is_named_by_place_and_cause(refusal, rows, words):
    assert refusal(workbook(rows), "a.xlsx").startswith(words)


def test_a_workbook_for_people_is_a_document_without_what_it_hides(saved):
    def change(book):
        sheet = book.active
        sheet.title = "Prices"
        sheet.column_dimensions["C"].hidden = sheet.row_dimensions[5].hidden = True
        sheet["A9"].font = sheet["B9"].font = Font(bold=True)
        book.worksheets[1].sheet_state = "hidden"

    rows = [["From May"], [], ["Item", "Price", "Cost"], ["Pen", 2, "#REF!"], ["Old", 1], []]
    rows += [["Ink\nor|nib", 3], [], ["Shop", "Opens"], ["Leeds", datetime(2027, 3, 1)]]
    path, notes = saved(workbook(rows, [["secret"]], change=change), "a.xlsx"), []
    assert formats.read(path, None, notes.append) == (
        "# Prices\n\nFrom May\n\n| Item | Price |\n| --- | --- |\n| Pen | 2 |\n"
        "| Ink or\\|nib | 3 |\n\n| Shop | Opens |\n| --- | --- |\n| Leeds | 2027-03-01 |"
    )
    assert [note[:7] for note in notes] == ["sheet 1", "sheet 2"]
    assert folder.find(path, None) is None
    assert folder.find(path, None, published=True).documents == {"a.xlsx": path}
    assert folder.find(path.parent, None).documents == {"a.xlsx": path}


@pytest.mark.parametrize("header", [["Text", "Topic"], ["Message", "User ID"]])
def test_a_workbook_of_rows_is_no_document(saved, header):
    assert not formats.is_document(saved(workbook([["Read me"]], [header]), "a.xlsx"), None)


def test_a_document_s_numbers_keep_their_units(saved):
    cases = [
        (0.125, "0%", "13%"),
        (1234.5, '"£"#,##0.00', "£1,234.50"),
        (-5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-$5.00"),
        (600, '0"元"', "600元"),
        (9, "[Red]0.0\\ [$€-407]", "9.0 €"),
        (30, 'General" days"', "30 days"),
        (7, "000", "007"),
        (0.1 + 0.2, "General", "0.3"),
        (1.5, "# ?/?", "1.5"),
        (12, "@", "12"),
    ]

    def change(book):
        for (cell,), (_, pattern, _) in zip(book.active.rows, cases, strict=True):
            cell.number_format = pattern

    path = saved(workbook([case[:1] for case in cases], change=change), "a.xlsx")
    assert formats.read(path, None, print).split("\n\n")[1:] == [case[2] for case in cases]


def test_a_strict_workbook_is_refused_with_its_cause(refusal):
    source = zipfile.ZipFile(io.BytesIO(workbook([["text"], ["a"]])))
    usual = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
    with zipfile.ZipFile(content := io.BytesIO(), "w") as strict:
        for name in source.namelist():
            strict.writestr(name, re.sub(usual, rb"purl.oclc.org/ooxml/\1", source.read(name)))
    assert "Strict Open XML" in refusal(content.getvalue(), "a.xlsx")
