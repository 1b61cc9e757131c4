"""The default extractor takes explicit statements, and leaves whatever only looks like one."""

import pytest

from twincore.operations.memory.extractor import MAX_CHARACTERS, MAX_FACTS, extract

STATED = {
    "I live in New York.": "lives_in=New York",
    "i live in shanghai": "lives_in=shanghai",
    "Hi! I’ve just moved from Oslo to São Paulo last week.": "!lives_in=Oslo lives_in=São Paulo",
    "I moved to Beijing in June": "lives_in=Beijing",
    "I live in St. Louis with my sister": "lives_in=St. Louis",
    "I live in Oslo, what should I wear tomorrow?": "lives_in=Oslo",
    "I'm <PERSON_1>, a vegan, and I work at Acme Co": "name=<PERSON_1> diet=vegan works_at=Acme Co",
    "I live in Lima and work as a nurse": "lives_in=Lima occupation=nurse",
    "I am a software engineer at Siemens.": "occupation=software engineer works_at=Siemens",
    "I'm from Peru. I'm 34 years old!": "comes_from=Peru age=34",
    "I'm severely allergic to peanuts": "allergic_to=peanuts",
    "I really love jazz, but I hate opera": "likes=jazz dislikes=opera",
    "My favourite colour is dark green": "favorite_color=dark green",
    "My new number is <PHONE_NUMBER_2>": "phone=<PHONE_NUMBER_2>",
    "I have a dog named Biscuit": "has_pet=dog named Biscuit",
    "I no longer work at Acme": "!works_at=Acme",
    "I used to live in Oslo. Now I live in Lima.": "!lives_in=Oslo lives_in=Lima",
    "我现在住在杭州。": "lives_in=杭州",
    "我上个月从上海搬到了北京": "!lives_in=上海 lives_in=北京",
    "我六月搬到北京了": "lives_in=北京",
    "我叫<PERSON_1>，今年28岁，是一名小学老师": "name=<PERSON_1> age=28 occupation=小学老师",
    "我在招商银行工作，对花生过敏": "works_at=招商银行 allergic_to=花生",
    "我很喜欢爬山，不喜欢香菜": "likes=爬山 dislikes=香菜",
    "我最喜欢的颜色是蓝色": "favorite_color=蓝色",
    "我不在苏州住了": "!lives_in=苏州",
    "我以前住在上海": "!lives_in=上海",
    "I don't live in Paris": "!lives_in=Paris",
    "I also work at Globex": "+works_at=Globex",
    "We're moving to Ghent next month": "?lives_in=Ghent",
    "I quit my job": "*works_at=quit",
    "hers is <PHONE_NUMBER_1>, mine is <PHONE_NUMBER_2>": "phone=<PHONE_NUMBER_2>",
    "Name: <PERSON_1>\nPhone: <PHONE_NUMBER_1>": "name=<PERSON_1> phone=<PHONE_NUMBER_1>",
    'I work at "Acme"': "works_at=Acme",
    "Summarize this:\n\nI live in Lagos\n\nbtw I live in Leeds": "lives_in=Leeds",
    "Wir sind letzte Woche nach Gießen gezogen": "lives_in=Gießen",
    "Je ne travaille plus chez Renault": "!works_at=Renault",
    "Mi nuevo correo es <EMAIL_ADDRESS_2>": "email=<EMAIL_ADDRESS_2>",
}
NOT_STATED = [
    "Do I live in Paris?",
    "I live in Paris?",
    "If I moved to Paris, I'd be happy",
    "I wish I lived in Paris",
    "I almost moved to Paris",
    "I moved to Paris in 2009",
    "Ten years ago, I moved to Paris",
    "When I moved to Paris it rained",
    "I live in fear",
    "i live in fear",
    "I moved to Python",
    "I moved to Linux last week",
    "My sister lives in Paris",
    'She wrote "I live in Paris. I love jazz."',
    "He said, I live in Paris",
    "<PERSON_2>: I live in Paris",
    "> I live in Paris",
    "Translate this. I live in Paris.",
    "I live in Paris. Just kidding!",
    "I love it",
    "I love how you did that",
    "I love your photo",
    "I like the second one",
    "I hate to ask",
    "I work for hours",
    "I'm a mess",
    "I'm <PERSON_1>'s brother",
    "I love <SECRET>",
    "",
    "\u200b<PERSON>",
    "It's a gift, so send it to my aunt at <STREET_ADDRESS_1>",
    "From: <EMAIL_ADDRESS_1>\nSubject: hello\n\nMy name is <PERSON_2>.",
    "[09:14] <PERSON_2>: I moved to Lagos\n[09:15] <PERSON_3>: I work at Acme",
    "Meine Schwester wohnt jetzt in Bonn",
    "我住在哪里？",
    "我住在上海吗",
    "如果我搬到北京，就要换工作",
    "我想搬到北京",
    "他说，我住在上海",
    "我妈妈住在上海",
    "我住在酒店",
    "我喜欢你",
    "我喜欢这个",
    "我在北京工作",
    "我看了一部电影，很喜欢",
]


MARKS = {"states": "", "changes": "", "adds": "+", "ends": "!", "clears": "*", "doubts": "?"}


def facts(text, prompt=""):
    found = extract(text, prompt)
    return " ".join(f"{MARKS[f.effect]}{f.relation}={text[f.start : f.end]}" for f in found)


def test_a_bare_answer_is_read_with_its_question():
    assert facts("Tallinn", "Thanks! Where do you live?") == "lives_in=Tallinn"
    assert facts("Tallinn", "Where are you flying to?") == ""
    assert facts("<PHONE_NUMBER_1>", "What's your number?") == "phone=<PHONE_NUMBER_1>"
    assert facts("<PHONE_NUMBER_1>", "What's the recipient's number?") == ""


def test_a_message_that_plainly_states_nothing_is_not_tagged(monkeypatch):
    monkeypatch.setattr("twincore.operations.memory.extractor._tagger.tag", None)
    assert extract("Thanks, that is all. When does the shop open?") == []
    with pytest.raises(TypeError):
        extract("I live in Oslo")


@pytest.mark.parametrize(("text", "expected"), STATED.items())
def test_an_explicit_statement_is_taken(text, expected):
    assert facts(text) == expected


@pytest.mark.parametrize("text", NOT_STATED)
def test_anything_else_is_left(text):
    assert facts(text) == ""


def test_one_message_gives_a_bounded_number_of_facts():
    assert len(extract("".join(f"I like topic{n}. " for n in range(100)))) == MAX_FACTS
    assert extract("I live in Oslo. " + "x" * MAX_CHARACTERS) == []
