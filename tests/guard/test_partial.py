import json

import pytest

from twincore_guard import PolicyError


@pytest.fixture(scope="module")
def partial(make_guard):
    types = ("CREDIT_CARD", "IBAN_CODE", "PHONE_NUMBER")
    return make_guard(actions=dict.fromkeys(types, "partial"))


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("My card is 4242 4242 4242 4242.", "My card is ************4242."),
        ("My card is 3782-822463-10005", "My card is ***********0005"),
        ("卡号４１１１１１１１１１１１１１１１", "卡号************1111"),
        ("card 4111 1111 1111 1111 123", "card <CREDIT_CARD>"),
        ("card 4111 1111 1111 1111 003", "card <CREDIT_CARD>"),
        ("card 3782 822463 10005 1234", "card <CREDIT_CARD>"),
        ("card 6205 5000 0000 0000 004", "card ***************0004"),
        ("Pay DE89 3704 0044 0532 0130 00", "Pay ******************3000"),
        ("Call 415-555-0142", "Call ******0142"),
        ("Call 555-0142", "Call <PHONE_NUMBER>"),
    ],
)
def test_only_the_last_four_stay_and_nothing_enters_the_vault(partial, write, book, text, masked):
    assert write(text, guard=partial).text == masked
    assert write(masked, guard=partial).text == masked
    assert not book.values()


def test_json_stays_valid(partial, write):
    masked = write('{"card": 4111111111111111}', guard=partial, metadata={"n": 4111111111111111})
    assert json.loads(masked.text)["card"] == masked.metadata["n"] == "************1111"


@pytest.mark.parametrize(
    "text",
    ["My password is ****ab12", "My password is hunter****ab12", "card ****4111 1111 1111 1111"],
)
def test_stars_shield_no_secret_and_no_card(partial, write, text):
    masked = write(text, guard=partial).text
    assert not any(part in masked for part in ("hunter", "ab12", "4111"))


@pytest.mark.parametrize(
    "actions", [{"SECRET": "partial"}, {"SECRET": "keep"}, {"CREDIT_CARD": "keep"}]
)
def test_the_guard_itself_refuses_to_show_a_secret_or_keep_a_card(make_guard, actions):
    with pytest.raises(PolicyError, match="cannot be"):
        make_guard(actions=actions)
