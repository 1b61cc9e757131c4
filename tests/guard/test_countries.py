import socket

import pytest

from twincore_guard import GuardError, PolicyError, _countries, _recognizers
from twincore_routing._vocabulary import RECOGNIZERS


@pytest.fixture(scope="module")
def national(make_guard):
    return make_guard(
        countries=["UK_NHS", "IN_PAN", "SG_NRIC_FIN", "AU_TFN", "DE_PLZ", "TR_LICENSE_PLATE"]
    )


def test_a_table_can_name_each_that_presidio_ships():
    assert sorted(_countries.shipped()) == sorted(RECOGNIZERS)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("It is ABCPD1234E, I think", "ABCPD1234E"),
        ("我的是S1234567D谢谢", "S1234567D"),
        ("TFN 876 543 210", "543"),
        ("PLZ: 04229", "04229"),
        ("so " * 331 + "ABCPD1234E" + " so" * 400, "1234"),
    ],
    ids=range(5),
)
def test_a_number_is_masked_by_its_form_or_its_label(national, write, text, value):
    assert value not in write(text, guard=national).text


def test_a_bare_number_is_left_and_a_card_stays_a_card(national, write):
    text = "We sold 04229 units in batch 876543210 at 2024-05-14T06:10:00"
    assert write(text, guard=national).text == text
    assert write("TFN 4111 1111 1111 1111", guard=national).text == "TFN <CREDIT_CARD>"


def test_its_action_wins_over_that_of_a_built_in_type(make_guard, write):
    guard = make_guard(countries=["UK_NHS", "US_SSN"], actions={"UK_NHS": "redact"})
    text = "NHS number 943 476 5919, SSN 536-22-1478"
    assert write(text, guard=guard).text == "NHS number <UK_NHS>, SSN <US_SSN_1>"


def test_no_recognizer_takes_a_card_into_the_vault(make_guard, write, book):
    guard = make_guard(countries=RECOGNIZERS)
    for card in ("4111111111111111", "4111 1111 1111 1111", "3782 822463 10005"):
        assert write(f"My bank card: {card}", guard=guard).text == "My bank card: <CREDIT_CARD>"
    assert not book.values()


def test_none_uses_the_network(make_guard, write, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: attempts.append(args))
    monkeypatch.setattr(socket.socket, "connect", lambda *args: attempts.append(args))
    text = "Mail a@example.com, see www.example.org, PAN ABCPD1234E, id 8001015009087"
    assert "ABCPD" not in write(text, guard=make_guard(countries=RECOGNIZERS)).text
    assert attempts == []


def test_a_time_out_refuses_the_text(national, write, monkeypatch):
    monkeypatch.setattr(_recognizers, "allowance", lambda text: 1e-9)
    with pytest.raises(GuardError, match="timed out"):
        write("12 " * 300, guard=national)


def test_an_unknown_one_is_refused(make_guard):
    with pytest.raises(PolicyError, match="no country recognizer"):
        make_guard(countries=["XX_ID"])
