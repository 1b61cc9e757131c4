"""A value is found in any layout, and another value is not."""

import pytest

from twincore_guard import Sought, search_keys

SAME = [
    ("EMAIL_ADDRESS", "mia@example.com", " MIA@Example.COM\n"),
    ("EMAIL_ADDRESS", "mia@example.com", "Mia Chen <mailto:mia@example.com>"),
    ("EMAIL_ADDRESS", "mia [at] example [dot] com", "ｍｉａ＠ｅｘａｍｐｌｅ．ｃｏｍ"),
    ("EMAIL_ADDRESS", "mia%40example.com", "mia@example.com."),
    ("PHONE_NUMBER", "415-555-0142", "+1 (415) 555 0142"),
    ("PHONE_NUMBER", "(415) 555.0142", "14155550142"),
    ("PHONE_NUMBER", "+44 (0)20 7946 0958", "020\u00a07946\u20110958"),
    ("PHONE_NUMBER", "020 7946 0958", "tel:00442079460958"),
    ("PHONE_NUMBER", "+86 138 0013 8000", "１３８００１３８０００"),
    ("PERSON", "Mia Chen", "CHEN, Mia"),
    ("PERSON", "Mia Chen", "Dr. chen  mia"),
    ("PERSON", "Jörg Müller", "Joerg Mueller"),
    ("PERSON", "Anne-Marie O’Neill", "anne marie oneill"),
    ("PERSON", "张伟", "張 偉"),
    ("IBAN_CODE", "DE89 3704 0044 0532 0130 00", "de89370400440532013000"),
    ("HANDLE", "@mia_c", "Mia_C"),
    ("EMPLOYEE_ID", "E-20417", "e 20417"),
]
DIFFERENT = [
    ("EMAIL_ADDRESS", "mia.chen@example.com", "miachen@example.com"),
    ("PERSON", "Mia Chen", "Mia Wong"),
    ("PERSON", "Mia Chen", "mia@chen"),
    ("PERSON", "王小明", "王明小"),
    ("PHONE_NUMBER", "555-0142", "X5550142"),
    ("IP_ADDRESS", "1.11.1.1", "11.1.1.1"),
]


@pytest.mark.parametrize(("kind", "stored", "typed"), SAME)
def test_layouts_of_one_value_share_a_key(kind, stored, typed):
    assert search_keys(stored, kind) & search_keys(typed)


@pytest.mark.parametrize(("kind", "stored", "typed"), DIFFERENT)
def test_other_values_share_none(kind, stored, typed):
    assert not search_keys(stored, kind) & search_keys(typed)


def test_a_text_in_clear_holds_whole_values_only():
    text = (
        "Ask Müller, Jörg (j.mueller@nord.example, +49 30 5557 0100) or Joanna Leeds.\n"
        "请联系王小明，电话13800138000，邮箱wang@nord.example。"
    )
    there = ["Joerg Mueller", "J.Mueller@nord.example", "030 55570100", "王小明"]
    there += ["+86 138 0013 8000", "wang@nord.example"]
    absent = ["Anna Lee", "Anna Leeds", "mueller@nord.example", "j.mueller@nord", "38001380"]
    found = Sought((value, None) for value in there + absent).within(text)
    assert found == set(range(len(there)))
