import pytest

from twincore.interfaces.importing.files import ImportProblem, read_rows

CLEAN = 'text,user_id,importance\n"Tea, ""strong""\nno sugar",007,0.5\nI row,u2,\n'
ROWS = [
    {"text": 'Tea, "strong"\nno sugar', "user_id": "007", "importance": 0.5},
    {"text": "I row", "user_id": "u2"},
]


def delimited(mark):
    return CLEAN.replace(",", mark).replace(f"Tea{mark}", "Tea,")


SAVED_AS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": delimited("\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": delimited(";").replace("0.5", "0,5"),
    "bars": delimited("|"),
    "sep line": "sep=;\n" + delimited(";"),
    "spaces after commas": delimited(", "),
    "header case": CLEAN.replace("text,user_id", " TEXT,User ID"),
    "header run together": CLEAN.replace("user_id", "userid"),
    "blank rows": "\n" + CLEAN.replace("I row", ",,\n \nI row") + "\n,,\n",
    "title": '[Draft] Notes, March\n"Saved by us",,\n\n' + CLEAN,
    "empty columns": ',text,user_id,importance,\n,"Tea, ""strong""\nno sugar",007,50%,\n,I row,u2,',
    "excel text formula": CLEAN.replace("007", '="007"'),
    "two files joined": CLEAN.replace("I row", "\ufefftext,user_id,importance\nI row"),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_each_way_of_saving_gives_the_clean_rows(read, how):
    assert read(SAVED_AS[how]) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            (text, "gbk")
            for text in ("好的", "我的iPhone坏了", "朱镕基说：明天见！", "会议改到3点")
        ),
        *((text, "cp1252") for text in ("café", "Müller", "It’s €5", "Größe", "informação")),
    ],
)
def test_legacy_encodings_are_told_apart_even_late_in_a_file(read, text, encoding):
    content = "text,user_id\n" + "tea,u1\n" * 2000 + f"{text},u1\n"
    assert read(content.encode(encoding))[-1]["text"] == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как дела", "cp1251"),
        ("今日はいい天気です", "shift_jis"),
    ],
)
def test_another_encoding_needs_the_flag(read, refusal, text, encoding):
    content = f'text\n"{text}"\n'.encode(encoding)
    assert refusal(content).startswith("line 2") and "--encoding" in refusal(content)
    assert read(content, encoding=encoding) == [{"text": text}]


def test_damaged_utf8_is_not_read_as_something_else(refusal):
    assert refusal("text\ncafé\n".encode() + b"caf\xe9\n").startswith("line 3")


def test_a_wrong_encoding_flag(refusal):
    assert refusal(b"text\ncaf\xe9\n", encoding="utf-8").startswith("line 2: not valid utf-8")
    assert "no text encoding" in refusal(CLEAN, encoding="base64")


def test_rows_are_numbered_as_a_spreadsheet_and_an_editor_show_them(saved):
    assert [row.where for row in read_rows(saved("Title\n\n" + CLEAN))] == [
        "row 4",
        "row 5 (line 6)",
    ]


def test_every_kind_of_column(read):
    assert read(
        "text,ttl_seconds,pinned,readers,editors,metadata,Metadata.Zip,occurred_at\n"
        'a,"3,600",是,payroll; officer,"[""hr""]","{""floor"": 4}",02134,NULL\n'
    ) == [
        {
            "text": "a",
            "ttl_seconds": 3600,
            "pinned": True,
            "readers": ["payroll", "officer"],
            "editors": ["hr"],
            "metadata": {"floor": 4, "Zip": "02134"},
        }
    ]


def test_long_text(read):
    text = '"x' * (256 * 1024)
    assert read('text\n"' + text.replace('"', '""') + '"\n') == [{"text": text}]


@pytest.mark.parametrize(
    ("content", "start", "words"),
    [
        ("", "the file", "empty"),
        (b"PK\x03\x04zzz", "this is", "damaged"),
        (b"\x1f\x8bzzz", "this is", "CSV UTF-8"),
        ("content,user_id\nzzz,u1\n", "no header", "`text`"),
        ("text,usr_id\nzzz,u1\n", "row 1", "If it is `user_id`"),
        ("text,mood\na,zzz\n", "row 1", "`metadata.mood`"),
        ("text,zzz@example.com\na,b\n", "row 1", "column 2"),
        ("text,user_id,User ID\na,b,c\n", "row 1", "two columns"),
        ("zzz,u1\ntext,user_id\n", "row 1", "above the header"),
        ("text,user_id\na,zzz,u1\n", "row 2", "more cells"),
        ("text,user_id,speaker\na,zzz\n", "row 2", "fewer cells"),
        ("text,,user_id\na,zzz,u1\n", "row 2", "no name"),
        ('text,user_id\na,u1\n"zzz,u1\nb,u2\n', "row 3", "never closed"),
        ('text\n"zzz" she said\n', "row 2", "follows a closing quote"),
        ("text\nzzz\0\n", "line 2", "NUL"),
        ("text,user_id\n,zzz\n", "row 2, `text`", "empty"),
        ("text,user_id\na,zzz \n", "row 2, `user_id`", "space"),
        ("text,user_id\na,1.38001E+10\n", "row 2, `user_id`", "rounded"),
        ("text,user_id\na,12.0\n", "row 2, `user_id`", "decimal"),
        ("text,user_id\na,NULL\n", "row 2, `user_id`", "no value"),
        ("text,pinned\na,zzz\n", "row 2, `pinned`", "true or false"),
        ("text,importance\na,5\n", "row 2, `importance`", "0 to 1"),
        ("text,ttl_seconds\na,3.000\n", "row 2, `ttl_seconds`", "thousands or decimals"),
        ("text,readers\na,;\n", "row 2, `readers`", "list of roles"),
        ("text,metadata\na,{'zzz': 1}\n", "row 2, `metadata`", "JSON object"),
        ('text,metadata,metadata.k\na,"{""k"": 1}",zzz\n', "row 2", "its own column"),
    ],
)
def test_a_fault_is_named_by_place_and_cause_but_not_by_value(refusal, content, start, words):
    message = refusal(content)
    assert message.startswith(start) and words in message
    assert "zzz" not in message


@pytest.mark.parametrize(
    ("rows", "where"),
    [
        ("a,u1,\nb,,", "row 3"),
        ("a, ,\nb,u1,note", "row 2"),
        ("a,u1,note\nb,,message", "row 3"),
        ("a,,note\nb,u1,note", "row 2"),
    ],
)
def test_a_row_that_lost_its_user_never_becomes_system_memory(refusal, rows, where):
    assert refusal(f"text,user_id,kind\n{rows}\n").startswith(f"{where}, `user_id`")


def test_system_rows_that_say_so_may_stand_among_users_rows(read):
    rows = read("text,user_id,kind\na,,knowledge\nb,u1,\nc,,store_inventory\n")
    assert [row.get("user_id") for row in rows] == [None, "u1", None]


def test_what_is_not_a_file(tmp_path):
    for path, words in ((tmp_path / "missing.csv", "No such file"), (tmp_path, "a folder")):
        with pytest.raises(ImportProblem, match=words):
            list(read_rows(path))
