"""An address ends where the sentence goes on, or it would get a second token."""

import pytest

HOME = "42 Alder Court, Apt 5B, Portland, OR 97205"


@pytest.mark.parametrize("word", ["and", "or", "at", "with", "und"])
def test_an_address_leaves_the_word_after_it(write, word):
    write(f"I live at {HOME}.")
    masked = write(f"Sorry Ava! I'm Priya Raghunathan. Noted {HOME} {word} 503-555-0147.")
    assert masked.text.endswith(f"Noted <STREET_ADDRESS_1> {word} <PHONE_NUMBER_1>.")
