import json
import logging
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from support.deployment import http

from twincore.interfaces import mcp
from twincore.schemas import routes

pytestmark = pytest.mark.anyio
MIA = "I'm Mia Chen, vegetarian, on 415-555-0142"
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture
def connect(url):
    @asynccontextmanager
    async def connect(key, user=None, query="", mode="auto"):
        headers = {"Authorization": f"Bearer {key}"} | ({"Twincore-User": user} if user else {})
        async with (
            httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as web,
            Client(streamable_http_client(f"{url}/mcp{query}", http_client=web), mode=mode) as one,
        ):
            yield one

    return connect


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def failure(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_every_tool_works_for_the_keys_user(site, connect, user, mode):
    async with connect(site.key("agent", name="desk", user_id=user), mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert [t.name for t in tools] == ["remember", "recall", "context", "record_fact", "forget"]
        assert not [name for t in tools for name in t.input_schema["properties"] if "user" in name]
        written = await use(client, "remember", text=MIA, occurred_at="2024-03-04T09:30:00Z")
        assert written["text"] == "I'm <PERSON_1>, vegetarian, on <PHONE_NUMBER_1>"
        assert site.texts(user) == [written["text"]]
        found = await use(client, "recall", query="what does she eat?")
        assert found["items"][0]["id"] == written["id"]
        fact = await use(client, "record_fact", relation="lives_in", value="Beijing")
        context = await use(client, "context", query="where should she eat?")
        assert "Beijing" in context["text"] and "vegetarian" in context["text"]
        for id in (written["id"], fact["id"]):
            await use(client, "forget", id=id)
        context = await use(client, "context", query="where should she eat?")
        assert "Beijing" not in context["text"] and "vegetarian" not in context["text"]
    assert {"write", "recall", "delete"} <= set(site.actions(user_id=user, actor="desk"))


async def test_a_model_recalls_and_forgets_one_conversation(site, connect, user):
    for who, session in ((user, "a"), (user, "b"), (f"{user}2", "a")):
        site.memory.remember(f"I row in crew {session}", user_id=who, session_id=session)
    async with connect(site.key("agent"), user) as client:
        found = await use(client, "recall", query="rowing", session_id="a")
        assert [one["session_id"] for one in found["items"]] == ["a"]
        assert "either" in await failure(client, "forget")
        assert await use(client, "forget", session_id="a") == {"deleted": 1}
    assert (site.texts(user), len(site.texts(f"{user}2"))) == (["I row in crew b"], 1)


async def test_a_brief_recall_gives_a_long_memory_s_passage_alone(site, connect, user):
    long = "# Hull\n\n" + "Scrub it well in spring. " * 25 + "\n\n# Oars\n\nVarnish them yearly."
    site.memory.remember_many({"text": text, "user_id": user} for text in (long, "I own oars"))
    async with connect(site.key("agent"), user) as client:
        asked = {"query": "when do I varnish the oars?", "limit": 2}
        whole, short = (await use(client, "recall", **asked))["items"]
        brief = (await use(client, "recall", **asked, brief=True))["items"]
    assert (whole.pop("text"), whole["passage"]["text"]) == (long, "Varnish them yearly.")
    assert brief == [whole, short] and "passage" not in short


async def test_a_model_reaches_no_other_user_and_changes_nothing_shared(site, connect, user):
    theirs = site.memory.remember("I play the oboe", user_id=f"{user}2").id
    shared = site.memory.remember("Oboe lessons are on Fridays").id
    async with connect(site.key("agent", "curator", "officer"), quote(f"{user} 好")) as client:
        assert "unknown field" in await failure(client, "recall", query="oboe", user_id=f"{user}2")
        for _ in ("with no memories", "with one"):
            for id in (theirs, shared):
                await failure(client, "forget", id=id)
            own = await use(client, "remember", text="I row")
        found = await use(client, "recall", query="oboe")
        assert {one["id"] for one in found["items"]} - {own["id"]} >= {shared}
        assert theirs not in str(found)
        await use(client, "forget", id=own["id"])
    async with connect(site.key("agent", user_id=user), f"{user}2") as client:
        assert "other_user" in await failure(client, "recall", query="oboe")
        await failure(client, "forget", id=theirs)
    assert site.texts(f"{user} 好") == ["I row"]
    assert site.memory.get(theirs) and site.memory.get(shared)


async def test_with_no_user_nothing_lands_in_shared_memory(site, connect):
    async with connect(site.key("agent", "curator")) as client:
        assert "--user" in await failure(client, "remember", text="I have asthma")
        assert "asthma" not in str(await use(client, "recall", query="asthma"))


async def test_revealing_needs_the_grant_and_is_logged(site, connect, user):
    site.memory.remember(MIA, user_id=user)
    query = "?purpose=support&reveal=true"
    async with connect(site.key("agent", user_id=user), query=query) as client:
        assert "reveal_not_granted" in await failure(client, "recall", query="phone")
    async with connect(site.key("agent", user_id=user, reveal=True), query=query) as client:
        assert (await use(client, "recall", query="Mia Chen"))["items"][0]["text"] == MIA
    assert site.memory.trail(user_id=user, action="reveal")[0].body["purpose"] == "support"


async def test_bad_input_is_named_but_not_repeated(site, url, connect, user, caplog):
    key = site.key("agent", user_id=user)
    caplog.set_level(logging.INFO)
    async with connect(key) as client:
        said = await failure(client, "remember", text="fine", occurred_at="415-555-0142")
        with pytest.raises(MCPError, match="The tools are"):
            await client.call_tool("415-555-0142", {})
    assert "occurred_at" in said and site.texts(user) == []
    with http(url, key) as web:
        for params in ({"name": ["415-555-0142"]}, "415-555-0142"):
            call = LIST | {"method": "tools/call", "params": params}
            answer = web.post("/mcp", json=call, headers=ACCEPT)
            assert "error" in answer.json()
            said += answer.text
    assert "0142" not in said + caplog.text


def test_each_request_stands_alone_and_needs_a_live_key(site, url, user):
    key = site.call(routes.NEW_KEY, name="brief", roles=["agent"], user_id=user)
    with http(url) as nobody, http(url, key.key) as web:
        assert nobody.post("/mcp", json=LIST, headers=ACCEPT).status_code == 401
        answer = web.post("/mcp", json=LIST, headers=ACCEPT)
        assert len(answer.json()["result"]["tools"]) == 5
        assert "mcp-session-id" not in answer.headers
        assert web.get("/mcp").status_code == 405
        assert web.post("/mcp?user=u1", json=LIST, headers=ACCEPT).status_code == 422
        site.call(routes.REVOKE, id=key.id)
        assert web.post("/mcp", json=LIST, headers=ACCEPT).json()["code"] == "key_revoked"


def test_a_page_of_another_origin_is_refused(site, url, user):
    with http(url, site.key("agent", user_id=user)) as web:
        for origin, status in ((url, 200), ("https://pages.example", 403), ("null", 403)):
            answer = web.post("/mcp", json=LIST, headers=ACCEPT | {"Origin": origin})
            assert answer.status_code == status


def test_without_the_extra_both_doors_say_what_to_install(site, url, twincore, monkeypatch):
    monkeypatch.setattr(mcp, "find_spec", lambda name: None)
    with http(url, site.key("agent")) as web:
        answer = web.post("/mcp", json=LIST, headers=ACCEPT)
    assert answer.status_code == 501 and "twincore[mcp]" in answer.text
    assert "twincore[mcp]" in twincore("mcp", "--user", "u1", exits=2).stderr
    assert not twincore.data.exists()
