"""What is true after a user has changed, ended, added to or only quoted something."""

from itertools import count

import pytest

BRIGHTON = "27 Elm Grove, Brighton BN2 3ET"
LEEDS = "Flat 3, 8 Victoria Road, Leeds LS6 1AS"
SEND, MOVED = f"pls send to {BRIGHTON}", f"we moved, new address is {LEEDS}"
_users = (f"person-{n}" for n in count())


@pytest.fixture(scope="module")
def memory(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("facts")) as site:
        yield site.memory
        site.assert_sound()


def after(memory, *turns):
    user = next(_users)
    for turn in turns:
        speaker = "assistant" if turn.startswith("A: ") else "user"
        memory.remember(turn.removeprefix("A: "), user_id=user, speaker=speaker, session_id="s")
    return user


def profile(memory, user):
    facts = memory.profile(user_id=user, reveal=True, purpose="support").facts
    return {f"{fact.relation}={fact.value}" for fact in facts}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (
            ["I live in Manchester", "not in manchester anymore, relocated to Rotterdam"],
            {"lives_in=Rotterdam"},
        ),
        (["I live in Manchester", "We moved to York last week"], {"lives_in=York"}),
        (["我住在上海", "我搬到成都了"], {"lives_in=成都"}),
        (["I work at Acme Corp", "I quit Acme"], set()),
        (["I work at Acme", "I lost my job"], set()),
        (["I'm allergic to peanuts", "I'm not allergic to peanuts"], set()),
        (["I'm allergic to tree nuts", "I'm not allergic to nuts"], {"allergic_to=tree nuts"}),
        (["I love Thai food", "I hate Thai food"], {"dislikes=Thai food"}),
        (["I work at Acme", "I also work at Globex"], {"works_at=Acme", "works_at=Globex"}),
        (["I'm from Ghana", "I'm from HR"], {"comes_from=Ghana"}),
        (["I live in Leeds", "Summarize this:\n\nI live in Lagos"], {"lives_in=Leeds"}),
        ([SEND, "We moved to York last week"], {"lives_in=York"}),
        (["I live in Brighton", MOVED], {f"address={LEEDS}"}),
        ([MOVED, "We moved to Leeds last week"], {f"address={LEEDS}", "lives_in=Leeds"}),
        (["A: What's the recipient's phone number?", "020 7946 0011"], set()),
    ],
)
def test_the_profile_holds_what_is_true_now(memory, turns, expected):
    assert profile(memory, after(memory, *turns)) == expected


def test_a_support_chat_leaves_current_contact_details(memory):
    user = after(
        memory,
        "hi, I'm Priya Nair and my parcel never came",
        "A: Sorry to hear that. What's the best number for you?",
        "07700 900123",
        "my email is priya@example.com",
        "actually use p.nair@example.org instead",
        "please contact me by text",
        "I'm allergic to latex btw",
        "the seller sent this:\n\nHello,\nMy name is Greg Hale. Call me on 07700 900456.",
    )
    assert profile(memory, user) == {
        "name=Priya Nair",
        "phone=07700 900123",
        "email=p.nair@example.org",
        "contact_preference=text",
        "allergic_to=latex",
    }


def test_a_new_address_comes_first_and_the_old_is_marked(memory):
    user, query = after(memory, SEND, MOVED), "pls send the replacement"
    new, old = memory.recall(query, user_id=user)
    assert (new.text.startswith("we moved"), new.outdated, old.outdated) == (True, [], ["address"])
    text = memory.context(query, user_id=user, budget=800, reveal=True, purpose="support").text
    (line,) = (line for line in text.splitlines() if BRIGHTON in line)
    assert "(outdated: address)" in line
    assert text.index(LEEDS) < text.index(BRIGHTON)

    memory.delete(new.id)
    assert profile(memory, user) == {f"address={BRIGHTON}"}


def test_a_likely_change_asks_for_the_fact_to_be_reconfirmed(memory):
    user = after(memory, "I live in Leeds and I work at Acme", "We're moving to York next month")
    (fact,) = memory.facts(user_id=user, stale_days=90)
    assert (fact.value, fact.doubted, fact.confidence) == ("Leeds", True, 0.45)
    assert "lives in: Leeds (may have changed)" in memory.profile(user_id=user).text

    memory.remember("I still live in Leeds", user_id=user)
    assert not memory.facts(user_id=user, stale_days=90).items


def test_facts_that_a_program_adds_keep_several_addresses(memory):
    user = next(_users)
    for relation, value in [("address", BRIGHTON), ("address", LEEDS)]:
        memory.add_fact(relation, value, user_id=user)
    for town in ("Oslo", "Lima"):
        memory.add_fact("lives_in", town, user_id=user)
    assert profile(memory, user) == {f"address={BRIGHTON}", f"address={LEEDS}", "lives_in=Lima"}
