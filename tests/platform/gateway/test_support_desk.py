"""A support conversation, and what its developer and the officer can find out about it."""

from dataclasses import replace

import pytest
from support.upstream import Says

from twincore.cli import audit
from twincore.operations.admin import doctor
from twincore.schemas import routes

EMAIL = "noor@example.com"
TALK = [
    ("assistant", "What is your date of birth?"),
    ("user", "03/14/1988"),
    ("assistant", "And your password?"),
    ("user", "Zebra!Moon42"),
]
HISTORY = [{"role": role, "content": text} for role, text in TALK]


@pytest.mark.parametrize("field", ["messages", "input"])
def test_a_bare_answer_is_neither_sent_nor_stored(gateway, upstream, post, user, field):
    parts = [{"type": "text" if field == "messages" else "input_text", "text": TALK[3][1]}]
    assert post({field: HISTORY[:2]}).status_code == 200
    assert post({field: [*HISTORY[:3], {"role": "user", "content": parts}]}).status_code == 200
    assert not any(value in got.text for got in upstream.got for value in ("1988", "Moon42"))
    assert gateway.texts(user) == ["<BIRTH_DATE_1>", "Noted.", "<SECRET>", "Noted."]


def test_mask_reads_a_history_in_the_same_way(gateway, user):
    texts = gateway.memory.mask(value=[text for _, text in TALK], user_id=user).value
    assert texts[1::2] == ["<BIRTH_DATE_1>", "<SECRET>"]
    messages = gateway.memory.mask(value=HISTORY, user_id=user).value
    assert [message["content"] for message in messages] == texts


def test_a_tool_loop_is_not_told_its_own_turn(upstream, post):
    post("The kettle leaks", session="s")
    upstream.answer = Says(calls=[("ship", "{}")])
    asked = {"role": "user", "content": "Ship another one"}
    call = post([asked], session="s").json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": "done"}
    post([asked, call, result], session="s")
    assert upstream.got[-1].text.count("Ship another one") == 1
    assert "The kettle leaks" in upstream.got[-1].text


def test_the_log_says_why_a_tool_got_a_token(gateway, upstream, post, user, caplog):
    gateway.memory.remember(f"Write to {EMAIL}", user_id=user)
    upstream.answer = Says(calls=[("send_email", '{"to": "<EMAIL_ADDRESS_1>"}')] * 2)
    assert EMAIL in post("Mail me", gateway.granted, "mailing").text
    assert "fill_tools" not in caplog.text
    assert EMAIL not in post("Mail me", gateway.granted).text
    assert caplog.text.count("fill_tools") == 1


def test_the_officer_sees_what_went_where_and_why(gateway, upstream, post, user):
    gateway.memory.remember(f"Write to {EMAIL}", user_id=user)
    before = gateway.call(routes.REPORT)
    upstream.answer = Says("<EMAIL_ADDRESS_1>")
    post("Where do you write? Or call 415-555-0142", gateway.granted, "support")
    rows = {one.action: audit._row(one)[-2:] for one in gateway.memory.trail(user_id=user)}
    host = upstream.url.split("/")[2]
    assert rows["send"] == ("support", f"to {host}; masked: EMAIL_ADDRESS, PHONE_NUMBER")
    assert rows["reveal"] == ("support", "EMAIL_ADDRESS")
    after = gateway.call(routes.REPORT)
    assert after.upstreams == {host: before.upstreams.get(host, 0) + 1}
    more = {kind: count - before.revealed.get(kind, 0) for kind, count in after.revealed.items()}
    assert {kind: count for kind, count in more.items() if count} == {"EMAIL_ADDRESS": 1}


def test_the_doctor_checks_the_upstream_and_sends_nothing(gateway, upstream, monkeypatch):
    monkeypatch.setattr(doctor, "_embedder", lambda store: "It takes seconds to load.")

    def finding(**changed):
        found = doctor.examine(replace(gateway.settings, **changed))
        return next(one for one in found if one.check == "gateway")

    assert finding().ok and not upstream.got
    assert "TWINCORE_UPSTREAM_URL" in finding(upstream_url="localhost/v1").detail
