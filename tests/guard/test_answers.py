"""A question labels its answer."""

import pytest

from twincore_guard import History, Notes, TokenBook


def masked(guard, question, answer, notes=None):
    said = {"": [answer]}
    history = History("", metadata=said, notes=notes or Notes(), exchanges=[(question, answer)])
    return guard.mask(guard.scan([history])[0], TokenBook(), allocate=True).metadata[""][0]


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What is your new password?", "Zebra!Moon42", "<SECRET>"),
        (
            "Please type the **password**. I'll wait.",
            "ok it's Priya2024, thanks",
            "ok it's <SECRET>, thanks",
        ),
        ("And your password?", "correcthorsebattery", "<SECRET>"),
        ("Email and password?", "a@example.com x9!kQ2", "<EMAIL_ADDRESS_1> <SECRET>"),
        ("请问您的密码是多少？", "是qw12#er，谢谢", "是<SECRET>，谢谢"),
        ("Wie lautet Ihr Passwort?", "Sommer#24", "<SECRET>"),
        ("I need the verification code.", "it is 482913", "it is <SECRET>"),
        ("CVV?", "737", "<SECRET>"),
        ("Thanks. What’s your date of birth?", "03/14/1988", "<BIRTH_DATE_1>"),
        ("When were you born?", "On March 14, 1988.", "On <BIRTH_DATE_1>."),
        ("请提供出生日期。", "1988年3月14日", "<BIRTH_DATE_1>"),
        ("Quelle est votre date de naissance ?", "le 14 mars 1988", "le <BIRTH_DATE_1>"),
        ("Please send:\n- passport number\n- seat", "X4429871, aisle", "<PASSPORT_1>, aisle"),
        ("Which account number?", "sure, 30418822", "sure, <BANK_ACCOUNT_1>"),
        ("Your PIN and date of birth?", "4821 and 14.03.1988", "<SECRET> and <BIRTH_DATE_1>"),
        ("Your phone number?", "555 0174", "<PHONE_NUMBER_1>"),
    ],
)
def test_what_was_asked_for_is_masked(guard, question, answer, expected):
    assert masked(guard, question, answer) == expected


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is your password?", "I forgot it, can't log in"),
        ("What is your password?", "forgotten"),
        ("Did you reset your password?", "Thanks!"),
        ("请问您的密码是多少？", "我忘了"),
        ("Please never share your password. What is the order number?", "order 88231"),
        ("Your password was reset. When should we deliver?", "03/14/2027"),
        ("What is your date of birth?", "why? I have 2 orders"),
        ("Which shipping option?", "4821"),
    ],
)
def test_any_other_reply_stays(guard, question, answer):
    assert masked(guard, question, answer) == answer


def test_a_note_holds_for_one_question(guard):
    notes = Notes()
    answers = [masked(guard, asked, "4821", notes) for asked in ("Room?", "Your PIN?", "Room?")]
    assert answers == ["4821", "<SECRET>", "4821"]
