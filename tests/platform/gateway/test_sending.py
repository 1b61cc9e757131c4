"""What leaves for the upstream, what is refused, and what is logged and remembered."""

import json
from dataclasses import replace

import pytest
from support.deployment import http
from support.upstream import SEALED, Says

from twincore.operations.gateway.conversation import ABOUT_TOKENS
from twincore.storage.commit import Commit
from twincore_audit import AuditError
from twincore_guard import Guard, GuardError

EMAIL = "mia@example.com"
FIELDS = (
    "address1",
    "password2",
    "phone_2",
    "ssn_last4",
    "ipv4",
    "iso_3166_1",
    "form_1099",
    "e164",
)
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def code(answer):
    assert set(answer.json()["error"]) == {"message", "type", "param", "code"}
    return answer.status_code, answer.json()["error"]["code"]


def test_every_free_string_is_masked(post, upstream):
    emails = iter(f"p{n}@example.com" for n in range(99))
    schema = {"type": "string", "description": next(emails), "enum": [next(emails)]}
    parameters = {"properties": {"to": schema, next(emails): {"default": {next(emails): 1}}}}
    tool = {"name": "send", "description": next(emails), "parameters": parameters}
    function = {"name": "send", "arguments": json.dumps({"to": next(emails)})}
    call = {"id": (call_id := next(emails)), "type": "function", "function": function}
    messages = [
        message("system", next(emails)),
        message("user", [{"type": "text", "text": next(emails)}], name="Mia_Chen"),
        message("assistant", None, tool_calls=[call], reasoning_content=next(emails)),
        message("tool", next(emails), tool_call_id=call_id, signature=next(emails)),
    ]
    more = {
        "user": "mia.chen",
        "metadata": {"id": next(emails), next(emails): "x", "phone": 4155550142},
        "tools": [{"type": "function", "function": tool}],
        "stop": [next(emails)],
        "prediction": {"type": "content", "content": next(emails)},
        "unheard_of": {"note": [next(emails)], "phone": 4155550143, "name": "Noor"},
        next(emails): True,
    }
    assert post(messages, **more).status_code == 200
    body = {
        "instructions": next(emails),
        "safety_identifier": "mia.chen",
        "prompt_cache_key": "Mia",
    }
    output = {"type": "function_call_output", "call_id": "c", "output": next(emails)}
    answer = post({"input": [message("user", "Hi"), output], **body})
    assert answer.json()["instructions"] == body["instructions"]
    for got in upstream.got:
        assert [
            one for one in ("@", "mia", "chen", "noor", "555014") if one in got.text.lower()
        ] == []
    *_, named, calling, result = upstream.got[0].items
    assert named["name"].startswith("PERSON_")
    assert calling["tool_calls"][0]["id"] == result["tool_call_id"]


def calling(call_id, name="f"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        message("assistant", None, tool_calls=[call]),
        message("tool", "ok", tool_call_id=call_id),
    ]


def test_an_id_leaves_only_if_a_machine_made_it(post, upstream):
    made = ["call_0", "toolu_01A09q90qw90lq917835lq9", "functions.f:0", "rs_" + "68af3c" * 8]
    chosen = ["nora_quill_3668", "call_4155550142", "call_NoraQuill19870412", "NoraQuill"]
    chosen += ["functions.nora:0"]
    messages = [message("user", "Hi"), *(one for id in made + chosen for one in calling(id))]
    post(messages), post(messages)
    first, again = ([one.get("tool_call_id") for one in got.items] for got in upstream.got)
    ids = [*filter(None, first)]
    assert ids[: len(made)] == made and len(set(ids)) == len(ids) and ids == [*filter(None, again)]
    assert ids == [one["tool_calls"][0]["id"] for one in upstream.got[0].items[1::2]]
    assert len(ids[-2]) == len("NoraQuill")
    assert not any(one in upstream.got[0].text.lower() for one in ("nora", "4155550142"))


def test_a_word_in_a_field_of_the_protocol_is_masked_unless_it_is_the_protocols(post, upstream):
    part = {"type": "text", "text": "I am Nora Quill", "name": "Nora_Quill"}
    more = {"status": "Nora", "extra_content": {"name": "nora_quill", "mode": "tel:415-555-0142"}}
    assert post([message("user", [part], **more)], name="Quill").status_code == 200
    assert not any(one in upstream.got[0].text.lower() for one in ("nora", "quill", "0142"))


def test_a_name_in_a_program_that_holds_a_value_is_refused(post, upstream):
    def offer(name, field="to"):
        function = {"name": name, "parameters": {"properties": {field: {"type": "string"}}}}
        tools = [{"type": "function", "function": function}]
        return post("I am Mark Reed. My username is nora_quill_3668.", tools=tools)

    for names in (["ring_415-555-0142"], ["ask_nora_quill_3668"], ["f", "NoraQuill3668"]):
        assert code(offer(*names)) == (400, "personal_name")
    assert code(post([message("user", "Hi"), *calling("c", "ring_4155550142")]))[0] == 400
    assert upstream.got == []
    server = "mcp__3f2b8c1e-4155-4550-9142-415555014212__search_v2"
    for names in (["mark_done", "reed"], [server, "sha256"], ["report_2024_01_15", "line_1"]):
        assert offer(*names).status_code == 200


def test_a_redacted_value_that_a_turn_repeats_does_not_come_back_from_memory(
    gateway, post, upstream, user
):
    history = [message("user", "My password is tulip-garden7"), message("assistant", "Noted.")]
    post([*history, message("user", f"I typed tulip-garden7 again. Write to {EMAIL}")])
    post("What did I type again?")
    assert "I typed <SECRET> again" in upstream.got[1].text
    assert not any("tulip" in got.text for got in upstream.got)
    kept = gateway.texts(user, reveal=True, purpose="check")
    assert kept[0] == f"I typed <SECRET> again. Write to {EMAIL}"


def test_a_prompt_with_nothing_personal_leaves_as_it_came(post, upstream):
    properties = {
        "order_id": {"type": "integer", "title": "Order Id", "maximum": 9007199254740991},
        "to": {"$ref": "#/$defs/Place", "title": "To"},
        "speed": {"enum": ["standard", "express"], "description": "How fast to ship."},
    }
    parameters = {"type": "object", "properties": properties, "required": ["order_id", "to"]}
    parameters["$schema"] = "https://json-schema.org/draft/2020-12/schema"
    properties |= {key: {"$schema": "http://json-schema.org/draft-07/schema#"} for key in FIELDS}
    tool = {"name": "transfer_to_maria", "description": "Ship an order.", "parameters": parameters}
    body = {
        "model": "ft:gpt-4o-2024-08-06:acme::9xK2mQx7Lp4Zr8Tv",
        "messages": [
            message("system", "You are a support agent. Answer briefly, and use the tools."),
            message("user", "Where is my parcel?", name="customer_1"),
        ],
        "tools": [{"type": "function", "function": tool}],
        "tool_choice": {"type": "function", "function": {"name": "transfer_to_maria"}},
        **{"seed": 4155550142, "top_k": 40, "logit_bias": {"50256": -100}, "stop": ["\n\n"]},
    }
    assert post(body, store=True).status_code == 200
    assert upstream.got[0].body == {**body, "store": False}


def test_memory_goes_late_and_the_history_stays_the_same(gateway, post, upstream, user):
    gateway.memory.remember("I am allergic to peanuts", user_id=user)
    upstream.answer = Says("Thanks, <PERSON_1>.")
    history = [message("system", "Be brief.")]
    for text in ("My name is Mia Chen.", f"My email is {EMAIL}.", "What am I allergic to?"):
        history.append(message("user", text))
        history.append(post(history, session="s").json()["choices"][0]["message"])
    assert history[-1]["content"] == "Thanks, Mia Chen."
    (*second, _, asked), (*third, added, _) = (got.items for got in upstream.got[1:])
    assert third == [*second, asked, message("assistant", "Thanks, <PERSON_1>.")]
    assert added["role"] == "system" and added["content"].startswith(ABOUT_TOKENS)
    assert "allergic to peanuts" in added["content"]
    assert "Thanks" not in added["content"] and "My email is" not in added["content"]

    # A retry stores nothing more, and a client that sends no history gets it from memory.
    post([message("system", "It is noon."), *history[1:-1]], session="s")
    assert gateway.texts(user, reveal=True, purpose="check")[1:] == [
        one["content"] for one in history[1:]
    ]
    post("And then?", session="s")
    assert "Recent turns" in upstream.got[-1].text


def test_memory_can_go_inside_the_users_message(gateway, post, upstream, user, monkeypatch):
    settings = replace(gateway.service.settings, gateway_inline=True, gateway_budget=80)
    monkeypatch.setattr(gateway.service, "settings", settings)
    gateway.memory.remember("I like green tea. " * 100, user_id=user)
    post("Which tea?")
    ((role, content),) = (one.values() for one in upstream.got[0].items)
    assert role == "user" and content.endswith("\n\nWhich tea?")
    assert 0 < content.count("green tea") < 20
    assert gateway.texts(user)[1] == "Which tea?"


def test_a_value_that_json_escaped_is_filled_as_it_reads(post, upstream):
    upstream.answer = lambda got: Says(f"Dear {got.token('PERSON')}")
    result = message("tool", json.dumps({"name": "José García"}), tool_call_id="c")
    answer = post([message("user", "Who ordered?"), result])
    assert answer.json()["choices"][0]["message"]["content"] == "Dear José García"


def test_a_sending_is_in_the_ledger_before_it_leaves(gateway, post, upstream, user):
    memory = gateway.memory.remember("Ring me on 415-555-0142", user_id=user).id
    facts = [fact.id for fact in gateway.memory.facts(user_id=user)]
    seen = []
    upstream.answer = lambda _: seen.extend(gateway.memory.export(user)["reads"]) or Says("Yes.")
    post(f"Ring me, or write to {EMAIL}", purpose="support")
    (sent,) = [read for read in seen if read["action"] == "send"]
    assert (sent["by"], sent["purpose"], sent["upstream"]) == ("plain", "support", upstream.name)
    assert set(sent["memories"]) == {memory, *facts}
    assert sent["types"] == ["EMAIL_ADDRESS", "PHONE_NUMBER"]


def test_the_table_refuses_by_purpose_or_category(gateway, post, upstream, user):
    assert code(post("Hello", purpose="ads")) == (403, "upstream_refused")
    assert code(post("I was diagnosed with diabetes", purpose="shop")) == (403, "upstream_refused")
    assert upstream.got == [] and gateway.actions(user_id=user).count("refuse") == 2

    gateway.memory.remember("No sweets for me, as I was diagnosed with diabetes", user_id=user)
    tea = gateway.memory.remember("Sweets go well with green tea", user_id=user).id
    assert post("Which sweets?", purpose="shop").status_code == 200
    assert "green tea" in upstream.got[0].text and "diabetes" not in upstream.got[0].text
    (sent,) = [read for read in gateway.memory.export(user)["reads"] if read["action"] == "send"]
    assert sent["memories"] == [tea]


def test_nothing_is_sent_for_a_restricted_user_or_a_withdrawn_purpose(
    gateway, post, upstream, user
):
    gateway.memory.remember("Likes tea", user_id=user)
    gateway.request("withdrawal", user, purpose="news")
    assert code(post("Tea?", purpose="news")) == (403, "no_consent")
    gateway.request("restriction", user)
    assert code(post("Tea?")) == (403, "restricted")
    assert upstream.got == []


def test_nothing_is_sent_if_the_guard_or_the_ledger_fails(post, upstream, monkeypatch):
    def broken_guard(*_, **__):
        raise GuardError("It broke.")

    def broken_ledger(commit, caller, action, *rest, log=Commit.log, **more):
        if action == "send":
            raise AuditError("The disk is full.")
        return log(commit, caller, action, *rest, **more)

    with monkeypatch.context() as patch:
        patch.setattr(Guard, "scan", broken_guard)
        assert code(post(EMAIL)) == (503, "guard_failed")
    monkeypatch.setattr(Commit, "log", broken_ledger)
    assert code(post(EMAIL)) == (503, "storage_failed")
    assert upstream.got == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"messages": [message("user", [IMAGE])]}, "unsupported_content"),
        ({"messages": [message("user", "Hi", images=["AAAA"])]}, "unsupported_content"),
        ({"messages": [message("user", "Hi")], "modalities": ["audio"]}, "unsupported_content"),
        ({"input": [message("user", [{"type": "input_file"}])]}, "unsupported_content"),
        ({"input": [{"type": "function_call_output", "output": [IMAGE]}]}, "unsupported_content"),
        ({"input": [{"type": "computer_call_output"}]}, "unsupported_content"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "stored_state"),
        ({"input": "Hi", "conversation": "conv_1"}, "stored_state"),
        ({"input": "Hi", "tools": [{"type": "file_search"}]}, "unsupported_tool"),
        ({"messages": []}, "invalid"),
        ({"messages": ["Hi"]}, "invalid"),
        ({"messages": [{"content": "Hi"}]}, "invalid"),
        ({"messages": [message("user", {"text": "Hi"})]}, "invalid"),
    ],
)
def test_what_cannot_be_masked_or_erased_is_refused(post, upstream, body, expected):
    assert code(post(body)) == (400, expected)
    assert upstream.got == []


def test_a_caller_is_told_what_it_lacks(gateway, post, upstream):
    assert code(post("Hi", "twc_" + "0" * 64)) == (401, "unauthorized")
    assert code(post("Hi", gateway.key("officer"))) == (403, "role_required")
    assert code(post("Hi", gateway.key("agent", user_id="another"))) == (403, "other_user")
    assert code(post("x " * 2**19)) == (413, "too_large")
    assert post("Hi", purpose="Not A Slug").json()["error"]["param"] == "Twincore-Purpose"
    with http(gateway.url, gateway.plain) as client:
        assert code(client.post("/v1/responses", json={"input": "Hi"})) == (400, "no_user")
        assert client.post("/v1/embeddings", json={"input": EMAIL}).status_code == 404
    assert upstream.got == []


def test_a_call_spends_the_keys_rate_once(gateway, post, upstream, user):
    gateway.memory.remember(f"Write to {EMAIL}", user_id=user)
    upstream.answer = Says("To <EMAIL_ADDRESS_1>")
    key = gateway.key("agent", name="slow", reveal=True, rate_per_minute=1)
    assert EMAIL in post("Where to?", key).text and len(gateway.texts(user)) == 3
    assert code(answer := post("Where to?", key)) == (429, "rate_limited")
    assert answer.headers["retry-after"]


def test_reasoning_goes_back_only_if_it_needs_no_stored_state(post, upstream):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    sealed = {"type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": SEALED}
    items = [message("user", "Hi"), {"type": "reasoning", "id": "rs_1"}, {**call, "id": "fc_1"}]
    post({"input": [*items, sealed]}, reasoning={"effort": "low"})
    assert upstream.got[0].items == [items[0], call, sealed]
    assert upstream.got[0].body["include"] == ["reasoning.encrypted_content"]


def test_with_no_upstream_the_routes_name_the_setting(site):
    with site.serving() as url, http(url, site.key("agent")) as client:
        for path in ("/v1/chat/completions", "/v1/responses"):
            assert code(answer := client.post(path, json={})) == (501, "no_upstream")
            assert "TWINCORE_UPSTREAM_URL" in answer.text
