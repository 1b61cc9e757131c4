import pytest

ALLOWED = [
    "Emma mattress",
    "Katrin Vogel",
    "Zoë Müller",
    "Alexa",
    "Lina",
    "Martina",
    "张伟刀具",
    "+49 30 5557 0100",
    "415-555-0142",
    "help@example.com",
    "DE89 3704 0044 0532 0130 00",
    "12 Harbour Road, Bristol BS1 5TT",
    "4111 1111 1111 1111",
]


@pytest.fixture(scope="module")
def lenient(make_guard):
    return make_guard(allow=ALLOWED)


@pytest.mark.parametrize(
    "text",
    [
        "Please ask KATRIN  VOGEL about it",
        "Please ask Katrin\r\n    Vogel about it",
        "Please ask Katrin\u00a0Vogel about it",
        "Please ask Zoe Muller about it",
        "Please ask Katrin Vo-\ngel about it",
        "Please ask Katrin-Vogel about it",
        "My name is KatrinVogel",
        "Call +49 (30) 5557-0100 today",
        "Call 030/55570100 today",
        "Call 0049 (0)30 5557-0100 today",
        "Call +1 (415) 555 0142 today",
        "Call ４１５－５５５－０１４２ today",
        "Write to Help@Example.com.",
        "Pay to DE89370400440532013000 today",
        "Send it to 12 Harbour Road,\nBristol BS1 5TT",
    ],
)
def test_an_entry_matches_in_any_layout(lenient, write, text):
    assert write(text, guard=lenient).text == text
    assert write(text).text != text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("hi im Emma", "Emma"),
        ("Please give Alex a call", "Alex"),
        ("I owe Martin a reply", "Martin"),
        ("My name is Li Na", "Li Na"),
        ("I'm Emma. Mattress is torn", "Emma"),
        ("My name is Emma, mattress arrived torn", "Emma"),
        ("My name is Katrin Vogelsang", "Vogelsang"),
        ("我叫张伟", "张伟"),
        ("Call +44 30 5557 0100 today", "5557"),
        ("Call +49 30 5557 01001 today", "5557"),
        ("Write to self-help@example.com", "help@"),
        ("Write to he.lp@example.com", "lp@"),
        ("Write to help@example.com.au", "help@"),
        ("Send it to 112 Harbour Road, Bristol BS1 5TT", "Harbour"),
        ("My card is 4111 1111 1111 1111", "1111"),
    ],
)
def test_what_only_resembles_an_entry_and_any_card_is_masked(lenient, write, text, value):
    assert value not in write(text, guard=lenient).text


def test_a_phrase_holds_where_its_word_is_a_customers_name(lenient, write):
    assert write("hi im Emma", guard=lenient).text == "hi im <PERSON_1>"
    text = "My name is Emma and my Emma\nMattress sags"
    assert write(text, guard=lenient).text == "My name is <PERSON_1> and my Emma\nMattress sags"
