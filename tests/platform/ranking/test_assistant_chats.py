"""Chats in which an assistant answers at length, and repeats what the user said."""

import pytest

ADVICE = (
    "Training for a marathon takes patience. A marathon training plan should build your weekly "
    "distance slowly, and your marathon training needs rest days as much as long runs. "
)
TIPS = ("shoes", "sleep", "hills", "stretching", "drinking", "pacing")


def chat(user, *texts):
    sides = ("user", "assistant")
    turns = ({"text": text, "speaker": sides[n % 2]} for n, text in enumerate(texts))
    user.write(*turns, session_id="s")


@pytest.fixture
def runner(user):
    chat(
        user,
        "I run 40 km a week for the marathon, mostly before work and on my own along the river, "
        "and it is going well so far. What else should I think about?",
        ADVICE,
        *(text for tip in TIPS for text in (f"And {tip}?", f"Now for {tip}. {ADVICE * 4}")),
    )
    return user


def test_what_the_user_told_comes_before_replies_that_repeat_the_topic(runner):
    assert runner.ranks("What is my weekly distance in marathon training?")[0] == 0


def test_a_reply_comes_first_when_the_query_asks_for_one(runner):
    assert runner.ranks("What was I told about stretching?")[0] == 9


def test_asking_what_we_discussed_favours_neither_side(runner):
    def favour(query):
        return {hit.explain["speaker"] for hit in runner.hits(query, explain=True)}

    assert favour("What did we discuss about hills?") == {0}
    assert favour("我们讨论过爬坡吗？") == {0}
    assert favour("What did I say about hills?") != {0}


def test_a_users_turn_is_found_by_the_words_of_its_reply(user):
    chat(
        user,
        "The bus was late again this morning.",
        "That is annoying. Would another route be more reliable?",
        "The letter came, and I start at Brightwell on the third.",
        "Congratulations on the new job! A first week with a new employer is tiring.",
        "The soup needs more salt.",
        "Add a little at a time, and taste as you go.",
    )
    assert user.ranks("Who is my new employer?")[0] == 2
