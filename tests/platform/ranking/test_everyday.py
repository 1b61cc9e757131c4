"""Ordinary uses that the fitted sets do not show."""

from twincore.engine.ranking import _cues


def test_a_repeated_memory_is_found_at_the_time_that_the_query_names(memory):
    days = ["2024-12-10", *(f"2025-01-{day}" for day in (10, 11, 12, 13))]
    memory.remember_many(
        {"text": "I went to the gym.", "user_id": "u1", "occurred_at": day} for day in days
    )
    (hit,) = memory.recall("Did I go to the gym last month?", user_id="u1")
    assert f"{hit.occurred_at:%F}" == days[0]


def test_two_questions_do_not_make_facts_a_dialogue(memory):
    facts = [
        *("I drive a 2018 Honda Civic", "My dog is a beagle", "I work night shifts"),
        *("Should I repaint the hall?", "The boiler was serviced", "I prefer window seats"),
        *("My rent is due on the first", "Is the pool open late?", "I play the cello"),
        *("I run on Sundays", "The spare key is under the mat"),
    ]
    memory.remember_many({"text": text, "user_id": "u1"} for text in facts)
    assert memory.recall("Do I have any pets?", user_id="u1")[0].text == "My dog is a beagle"


def test_asking_the_assistant_for_something_is_not_asking_what_it_said():
    for query in ("你能推荐一家适合我的餐厅吗？", "请你介绍一下苏州", "did you note my diet?"):
        assert not _cues.ASKS_MACHINE.search(query)
    for query in (
        "你上次推荐了什么电影？",
        "what did you recommend?",
        "which route did you propose?",
        "show me your earlier packing list",
    ):
        assert _cues.ASKS_MACHINE.search(query)
