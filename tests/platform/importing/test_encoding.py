import io

import charset_normalizer
import pytest

from twincore import Invalid
from twincore.cli import inputs
from twincore.interfaces.importing.encoding import encoding_of

SAVED = [
    ("我喜歡吃川菜和火鍋", "big5"),
    ("朱镕基说：明天见！", "gb18030"),
    ("Grüße aus Köln", "cp1252"),
    *(("😀😀 →★ charset=gbk", name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
    *(("上海 😀", name) for name in ("utf-16-le", "utf-16-be")),
]


@pytest.mark.parametrize(("text", "encoding"), SAVED)
def test_import_and_other_commands_read_the_same_encodings(read, saved, text, encoding):
    content = f"text\n{text}\n"
    assert read(content.encode(encoding)) == [{"text": text}]
    assert inputs.read_text(saved(content.encode(encoding)), 1000) == content


@pytest.mark.parametrize(("text", "encoding"), SAVED)
def test_only_a_sample_is_held_wherever_it_cuts_a_character(monkeypatch, text, encoding):
    sizes, detect = [], charset_normalizer.from_bytes
    monkeypatch.setattr("twincore.interfaces.importing.encoding._SAMPLE_BYTES", 512)
    monkeypatch.setattr(
        charset_normalizer,
        "from_bytes",
        lambda sample, **options: sizes.append(len(sample)) or detect(sample, **options),
    )
    for shift in range(1, 9):
        content = "a" * shift + f"{text} " * 1000
        saved = content.encode(encoding)
        assert saved.decode(encoding_of(io.BytesIO(saved))).removeprefix("\ufeff") == content
    assert max(sizes) <= 1024


@pytest.mark.parametrize(("text", "encoding"), [("päivää", "cp1252"), ("咖啡", "big5")])
def test_a_word_that_fits_two_encodings_is_not_guessed(read, refusal, text, encoding):
    content = f"text,user_id\n{text},u1\n".encode(encoding)
    assert "--encoding" in refusal(content)
    assert read(content, encoding=encoding)[0]["text"] == text


def test_a_byte_order_mark_wins_over_the_flag(read):
    assert read("text\n好的\n".encode("utf-8-sig"), encoding="gbk") == [{"text": "好的"}]


def test_a_stray_nul_does_not_make_text_utf16(saved):
    assert inputs.read_text(saved(b"zzz\0\n\n"), 100) == "zzz\0\n\n"


def test_a_json_option_is_as_strict_as_a_file():
    with pytest.raises(Invalid, match="--metadata: a key appears twice"):
        inputs.json_option("--metadata", '{"zzz": 1, "zzz": 2}')
