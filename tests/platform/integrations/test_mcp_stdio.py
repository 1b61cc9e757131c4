import json
import os
import subprocess
from contextlib import AsyncExitStack

import pytest
from mcp import Client, StdioServerParameters
from support.commands import TWINCORE

from twincore.storage.directory import SOCKET

pytestmark = pytest.mark.slow

MIA = "I'm Mia Chen, vegetarian, on 415-555-0142"


def desktop(twincore, *arguments):
    env = {**os.environ, **twincore.env}
    return Client(StdioServerParameters(command=TWINCORE, args=["mcp", *arguments], env=env))


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


@pytest.mark.anyio
async def test_alone_it_owns_the_directory_and_still_lets_others_in(twincore):
    async with desktop(twincore, "--user", "u1") as client:
        own = await use(client, "remember", text=MIA)
        theirs = twincore.json("remember", "I play the oboe", "--user", "u2")
        shared = twincore.json("remember", "Oboe lessons are on Fridays", "--kind", "notice")
        found = await use(client, "recall", query="oboe")
        assert {one["id"] for one in found["items"]} == {own["id"], shared["id"]}
        assert "Fridays" in (await use(client, "context", query="oboe"))["text"]
        for other in (theirs, shared):
            assert (await client.call_tool("forget", {"id": other["id"]})).is_error
        fact = await use(client, "record_fact", relation="likes", value="rowing")
        await use(client, "forget", id=fact["id"])
        await use(client, "forget", id=own["id"])
    assert not (twincore.data / SOCKET).exists()
    assert twincore.json("recall", "vegetarian", "--user", "u1")["items"] == []
    assert twincore.json("recall", "oboe", "--user", "u2")["items"][0]["id"] == theirs["id"]


@pytest.mark.anyio
async def test_it_uses_a_running_server_and_carries_on_when_that_stops(twincore):
    async with AsyncExitStack() as stack:
        with twincore.server():
            arguments = "--user", "u1", "--purpose", "support", "--reveal"
            client = await stack.enter_async_context(desktop(twincore, *arguments))
            assert "<PERSON_1>" in (await use(client, "remember", text=MIA))["text"]
        assert (await use(client, "recall", query="vegetarian"))["items"][0]["text"] == MIA


@pytest.mark.anyio
async def test_a_bound_key_and_a_servers_url_need_no_user(site, url, twincore, user):
    twincore.env |= {"TWINCORE_URL": url, "TWINCORE_KEY": site.key("agent", user_id=user)}
    async with desktop(twincore) as client:
        written = await use(client, "remember", text=MIA)
    assert site.texts(user) == [written["text"]]


def test_it_stops_on_a_signal_with_stdin_still_open(twincore):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command, env = [TWINCORE, "mcp", "--user", "u1"], {**os.environ, **twincore.env}
    with subprocess.Popen(command, env=env, **pipes) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["id"] == 1
        process.terminate()
        assert process.wait(120) == 0


def test_wrong_launch_settings_end_it_at_once(twincore):
    twincore("mcp", exits=2)
    twincore("mcp", "--user", "u1", "--reveal", exits=2)
    assert "user_id" in twincore("mcp", "--user", " ", exits=1).stderr
