"""An address ends where the sentence goes on, or it would get a second token."""

import pytest

HOME = "42 Alder Court, Apt 5B, Portland, OR 97205"


@pytest.mark.parametrize("word", ["and", "or", "at", "with", "und"])
def test_an_address_leaves_the_word_after_it(write, word):
    write(f"I live at {HOME}.")
    masked = write(f"Sorry Ava! I'm Priya Raghunathan. Noted {HOME} {word} 503-555-0147.")
    assert masked.text.endswith(f"Noted <STREET_ADDRESS_1> {word} <PHONE_NUMBER_1>.")


@pytest.mark.parametrize(
    ("address", "gap", "phone"),
    [
        ("14 Birchwood Close, Norwich NR4 7TJ", ", ", "07700 900877"),
        ("3 Rose Lane\nBath BA1 2AB", "\n", "07700 900123"),
        ("3 Rose Lane, Bath", ", ", "01225 496012"),
        ("Lindenstraße 14, 24103 Kiel", ", ", "0431 5550142"),
        ("80 Park Place, Newark NJ 07102", " ", "415 555 0142"),
    ],
)
def test_a_phone_after_an_address_is_a_value_of_its_own(write, book, address, gap, phone):
    masked = write(f"Send to:\n{address}{gap}{phone}")
    assert masked.text == f"Send to:\n<STREET_ADDRESS_1>{gap}<PHONE_NUMBER_1>"
    assert {one.value for one in book.values().values()} == {address, phone}
