"""Conversations, periods and filters; a memory's history; and a chat's messages in one call."""

from datetime import date
from uuid import uuid4

import pytest
from pydantic import create_model
from support.deployment import refused
from support.tables import table_with

from twincore import Twincore
from twincore.schemas import routes
from twincore.schemas.fields import parse
from twincore.schemas.scopes import Messages
from twincore.storage.owner import Owner


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("scopes")) as deployment:
        yield deployment
        deployment.run_jobs()
        deployment.assert_sound()


@pytest.fixture
def me():
    return {"user_id": uuid4().hex}


@pytest.fixture
def chats(memory, me):
    said = (
        ("I live in Leeds", "monday", "2025-01-06T09:00:00Z", "home"),
        ("I row on Sundays", "monday", "2025-01-06T23:30:00Z", "sport"),
        ("I swim on Fridays", "tuesday", "2025-01-07T08:00:00+08:00", "sport"),
    )
    items = [
        {"text": text, "session_id": session, "occurred_at": at, "metadata": {"topic": topic}, **me}
        for text, session, at, topic in said
    ]
    return [one.id for one in memory.remember_many(items)]


def ids(found):
    return [one.id for one in found]


@pytest.mark.parametrize(
    ("narrowing", "wanted"),
    [
        ({"session_id": "monday"}, [0, 1]),
        ({"session_id": "never"}, []),
        ({"since": "2025-01-07T00:00:00Z"}, [2]),
        ({"until": "2025-01-07T00:00:00Z"}, [0, 1]),
        ({"since": "2025-01-07T07:00:00+08:00", "session_id": "monday"}, [1]),
        ({"filters": {"topic": "sport"}}, [1, 2]),
    ],
)
def test_list_recall_and_delete_choose_the_same(memory, me, chats, narrowing, wanted):
    wanted = [chats[n] for n in wanted]
    assert ids(memory.list(**me, **narrowing)) == wanted
    assert set(ids(memory.recall("sport", **me, **narrowing))) == set(wanted)
    assert memory.delete_many(**me, **narrowing).deleted == len(wanted)
    assert ids(memory.list(**me)) == [one for one in chats if one not in wanted]
    assert ("Leeds" in memory.profile(**me).text) == (chats[0] not in wanted)


def test_a_deletion_is_whole_or_refused(site, memory, me, chats):
    agent = site.agent()
    for unbounded in ({}, {"filters": {}}, {"since": "2025-02-01", "until": "2025-01-01"}):
        with refused("invalid"):
            agent.delete_many(**me, **unbounded)
    with refused("invalid"):  # every card is stored as the same word
        agent.delete_many(**me, filters={"card": "4111 1111 1111 1111"})
    memory.update(chats[1], editors=["curator"])
    with refused("not_an_editor"):
        agent.delete_many(**me, session_id="monday")
    hold = site.call(routes.HOLD, reason="a dispute", **me)
    with refused("held"):
        agent.delete_many(**me, session_id="tuesday")
    site.call(routes.RELEASE, id=hold.id)
    site.request("restriction", me["user_id"])
    with refused("restricted"):
        agent.delete_many(**me, session_id="tuesday")
    assert ids(memory.list(**me)) == chats
    assert agent.delete_many(user_id="nobody", session_id="monday").deleted == 0


def test_min_score_cuts_off_and_context_takes_filters(memory, me, chats):
    hits = memory.recall("rowing", **me)
    assert len(hits) == 3
    assert ids(memory.recall("rowing", min_score=hits[0].score, **me)) == [chats[1]]
    asked = {"query": "when do I row or swim, and where do I live?", "budget": 900, **me}
    assert "I live in" in memory.context(**asked).text
    text = memory.context(filters={"topic": "sport"}, **asked).text
    assert "I row" in text and "I live in" not in text


@pytest.mark.parametrize(
    ("test", "matches"),
    [
        ({"lt": "2026-02-28T20:00:00Z"}, True),
        ({"gte": "2026-03-01"}, False),
        ({"gt": "2026-02-28 16:59:59"}, True),
        ({"eq": "2026-02-28T17:00:00Z"}, True),
        ({"ne": "2026-02-28T12:00:00-05:00"}, False),
        ({"gte": "2026-03"}, True),  # no time, so it is compared as text
    ],
)
def test_times_in_filters_compare_as_instants(memory, me, test, matches):
    memory.remember("The invoice", metadata={"due": "2026-03-01T01:00:00+08:00"}, **me)
    assert len(memory.list(filters={"due": test}, **me)) == matches


def test_a_range_of_times_deletes_nothing_that_is_no_time(memory, me):
    due = ("2026-04", "2026-04-02", "tbd", "<DATE_OF_BIRTH_1>", "")
    memory.remember_many({"text": "An invoice", "metadata": {"due": one}, **me} for one in due)
    assert memory.delete_many(filters={"due": {"lt": "2026-03-01"}}, **me).deleted == 0
    assert memory.delete_many(filters={"due": {"gte": "2026-03-01"}}, **me).deleted == 2


def test_history_has_every_version_that_the_caller_may_read(site, memory, me):
    written = memory.remember("Ring 415-555-0142", readers=["curator"], session_id="chat", **me)
    site.clock.advance(hours=1)
    memory.update(written.id, "Ring 415-555-0177", readers=[])
    with site.serving() as url, Twincore.connect(url, site.key("officer", reveal=True)) as officer:
        page = officer.history(written.id, limit=1, reveal=True, purpose="test")
        (first,), (second,) = page, officer.history(written.id, cursor=page.next)
    assert (first.version, first.text, first.session_id) == (1, "Ring 415-555-0142", "chat")
    assert (second.version, second.text) == (2, "Ring <PHONE_NUMBER_2>")
    assert (second.stored_at - first.stored_at).total_seconds() == 3600
    assert [one.version for one in site.agent().history(written.id)] == [2]
    assert "reveal" in site.actions(**me)
    memory.delete(written.id)
    with refused("not_found"):
        memory.history(written.id)


def test_a_conversations_id_comes_back_but_is_never_in_the_trail(memory, me):
    session = str(uuid4())
    written = memory.remember("I row", session_id=session, **me)
    memory.update(written.id, "I row a lot")
    assert memory.get(written.id).session_id == memory.recall("row", **me)[0].session_id == session
    assert session not in memory.trail(**me).model_dump_json()


def test_an_id_that_is_a_phone_number_goes_only_to_those_who_know_it(memory, me):
    memory.remember("I row", session_id="whatsapp:+14155550142", **me)
    assert memory.list(**me)[0].session_id is None
    assert memory.list(session_id="whatsapp:+14155550142", **me)[0].session_id.endswith("0142")
    assert memory.export(me["user_id"])["memories"][0]["session_id"].endswith("0142")


def test_an_older_conversations_id_is_null_until_it_is_learned(memory, me, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Owner, "seal_id", lambda *_: None)
        old = memory.remember("I row", session_id="chat", **me)
    assert memory.get(old.id).session_id is None
    memory.remember("I swim", session_id="chat", **me)
    assert memory.get(old.id).session_id == "chat"
    assert {one["session_id"] for one in memory.export(me["user_id"])["memories"]} == {"chat"}


def test_a_chats_messages_are_stored_once_however_often_they_are_sent(site, memory, me):
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    chat = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "I'm Mia Chen"}, picture]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "tool_call_id": "1", "content": "found"},
        {"role": "assistant", "content": "Shall I book it?"},
        {"role": "user", "content": "Book the late one"},
    ]
    here = {"session_id": "chat", "bind_tokens": True, **me}
    first = memory.remember_messages(chat, **here)
    memory.delete(first[1].id)
    chat += [{"role": "assistant", "content": "Done, <PERSON_1>. Another?"}, chat[-1]]
    assert len(memory.remember_messages(chat, **here)) == 2
    assert len(memory.remember_messages(chat, **here)) == 0
    assert [(m.speaker, m.text) for m in memory.list(reveal=True, purpose="test", **me)] == [
        ("user", "I'm Mia Chen"),
        ("user", "Book the late one"),
        ("assistant", "Done, Mia Chen. Another?"),
        ("user", "Book the late one"),
    ]


@pytest.mark.parametrize(
    ("messages", "named"),
    [
        ([{"role": "usr", "content": "Hello"}], "messages.1.role"),
        ([{"role": "user", "content": "cut \ud83d"}], "messages.1.content"),
        ([{"role": "ai", "content": [{"type": "text", "text": "\0"}]}], "messages.1.content"),
        ([{"role": "user", "content": "Hello"}] * 501, "messages: 501 are new"),
    ],
)
def test_a_refusal_names_the_message_and_ignores_what_is_not_stored(memory, me, messages, named):
    output = {"role": "tool", "content": "\0 \ud83d"}
    with refused("invalid") as caught:
        memory.remember_messages([output, *messages], session_id="chat", **me)
    assert str(caught.value).startswith(named)


def test_ids_let_a_history_be_trimmed_and_a_turn_be_said_twice(memory, me):
    def turn(n):
        said = {"role": "user", "content": "yes", "id": n, "occurred_at": f"2025-03-0{n + 1}"}
        return [said, {"role": "assistant", "content": "Done."}]

    here = {"session_id": "chat", "occurred_at": "2025-04-01", **me}
    sent = turn(0), turn(1), turn(1), turn(1) + turn(2), turn(0) + turn(1) + turn(2)
    assert [len(memory.remember_messages(one, **here)) for one in sent] == [2, 2, 0, 2, 0]
    days = memory.list(since=date(2025, 3, 2), until=date(2025, 4, 1), **me)
    assert [(one.text, one.occurred_at.day) for one in days] == [("yes", 2), ("yes", 3)]


def test_messages_may_be_a_client_librarys_objects_and_items():
    def made(**fields):
        return create_model("Item", **dict.fromkeys(fields, object))(**fields)

    chat = [
        made(type="human", content="Where is it?", id=None),
        {"role": "user", "content": None},
        made(type="reasoning", id="rs_1", content=[made(type="reasoning_text", text="Hm")]),
        {"type": "function_call", "name": "track"},
        {"type": "function_call_output", "output": "in transit"},
        made(type="message", role="assistant", content=[made(type="output_text", text="Near")]),
        {"role": "assistant", "content": [made(type="tool_use"), made(type="text", text="Today")]},
    ]
    near = parse(Messages, {"messages": chat})
    far = parse(Messages, near.model_dump(mode="json", exclude_unset=True))
    for asked in (near, far):
        said = [(one.speaker, one.content) for one in asked.messages if one.content]
        assert said == [("user", "Where is it?"), ("assistant", "Near"), ("assistant", "Today")]


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ({"role": "user", "text": "Hello"}, "messages.0: a user's message needs `content`"),
        ({"type": "message", "content": "Hello"}, "messages.0.role"),
        ({"role": "user", "content": 7}, "messages.0.content: Input should be a valid string"),
    ],
)
def test_words_that_cannot_be_read_are_refused_and_not_dropped(message, named):
    with refused("invalid") as caught:
        parse(Messages, {"messages": [message]})
    assert named in str(caught.value)


def test_chatter_that_was_dropped_is_not_new_again(site, memory, me):
    when = "{operation: write, user: true, purpose: brief}"
    site.activate(table_with(f"{{id: brief, when: {when}, core: user, skip_chatter: true}}"))
    chat = [{"role": "user", "content": text} for text in ("ok", "I row", "I swim")]
    here = {"session_id": "chat", "purpose": "brief", **me}
    assert [one.id is None for one in memory.remember_messages(chat[:2], **here)] == [True, False]
    assert [one.text for one in memory.remember_messages(chat, **here)] == ["I swim"]


def test_near_repeats_are_one_result(memory, me):
    repeats = ("I like tea", "i like tea.", "I LIKE TEA!", "I like tea", "I like  tea…")
    memory.remember_many(
        {"text": text, "metadata": {"turn": n}, **me} for n, text in enumerate(repeats)
    )
    other = memory.remember("Coffee keeps me awake", **me)
    assert ids(memory.recall("do I like tea?", **me))[1:] == [other.id]


def test_texts_that_only_look_alike_are_not_folded(memory, me):
    texts = ("The dose is 1.5 mg", "The dose is 15 mg", "The dose is -15 mg", "The dose is 1 5 mg")
    items = [{"text": text, **me} for text in texts]
    others = {"metadata": {"drug": "B"}}, {"metadata": {"position": "left"}}, {"speaker": "nurse"}
    memory.remember_many([*items, *(items[0] | other for other in others)])
    assert len(memory.recall("dose", limit=9, **me)) == 7


def test_a_context_recalls_only_what_bears_on_the_query(site, memory, me):
    memory.remember_many({"text": text, **me} for text in ("I row on Sundays", "My boat is red"))
    assert "Recalled" not in memory.context("what is the capital of Peru?", budget=900, **me).text
    assert memory.trail(action="recall", **me)[0].body["returned"] == []
    assert "I row" in memory.context("what sport do I do?", budget=900, **me).text


def test_the_commands_merge_choose_and_delete(twincore):
    written = twincore.json("remember", "I row", "--user", "visitor", "--session-id", "chat")
    assert twincore.json("merge", "visitor", "u1")["memories"] == 1
    assert twincore.json("history", written["id"])["items"][0]["session_id"] == "chat"
    assert twincore.json("list", "--user", "u1", "--until", "2020-01-01")["items"] == []
    assert twincore("list", "--user", "u1").stdout.split()[-3:] == ["chat", "I", "row"]
    twincore("remember", "I live in Leeds", "--user", "u1")
    assert "Leeds" in twincore("facts", "--user", "u1").stdout
    assert twincore.json("tasks", "--user", "u1")["items"] == []
    twincore("delete", "--user", "u1", exits=2)
    assert twincore.json("delete", "--user", "u1", "--session-id", "chat") == {"deleted": 1}


def test_a_short_answer_is_read_with_the_question_before_it_in_the_list(memory):
    here, said = {"user_id": "answers", "session_id": "chat"}, []

    def homes_after(*turns):
        said.extend({"role": role, "content": text} for role, text in turns)
        memory.remember_messages(said, **here)
        return [one.value for one in memory.facts(user_id="answers", relation="lives_in")]

    asks = "assistant", "Thanks! Where do you live?"
    assert homes_after(asks) == []
    trip = ("assistant", "Where are you flying to?"), ("user", "Tallinn")
    assert homes_after(("user", "why do you ask?"), *trip) == []
    assert homes_after(asks, ("user", "Tallinn")) == ["Tallinn"]
