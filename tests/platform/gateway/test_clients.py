"""Programs on the usual libraries, with nothing changed but the address and the key.

Each test imports its own, since that takes seconds which a run that skips them should not pay.
"""

import asyncio
import json
import re
from pathlib import Path

import pytest
from pydantic import BaseModel
from support.upstream import SEALED, Says

pytestmark = pytest.mark.embedded_only("A library's side of a call is the same in both modes")

NAME, EMAIL = "Mia Chen", "mia.chen@example.com"
FIRST = f"My name is {NAME}, my email is {EMAIL}, and I am allergic to peanuts."
SECOND = "What am I allergic to, and what is my email?"
REMEMBERED = f"Peanuts, and {EMAIL}."


def model(got):
    """It knows only what it is sent."""
    if SECOND in got.text:
        assert "allergic to peanuts" in got.text
        return Says(f"Peanuts, and {got.token('EMAIL_ADDRESS')}.")
    if got.body.get("tools") and "queued" not in got.text:
        arguments = {"to": got.token("EMAIL_ADDRESS"), "body": f"Hi {got.token('PERSON')}"}
        return Says(calls=[("send_email", json.dumps(arguments))], reasoning="I should write.")
    return Says(f"Hello {got.token('PERSON')}.")


@pytest.fixture
def connection(gateway, upstream, user):
    upstream.answer = model
    key = gateway.key("agent", name=f"for-{user[:4]}", user_id=user, reveal=True)
    yield {"base_url": f"{gateway.url}/v1", "api_key": key, "max_retries": 0}
    assert upstream.got
    for got in upstream.got:
        everything = got.text + json.dumps(got.headers)
        assert [one for one in ("Mia", "Chen", EMAIL, key, user) if one in everything] == []
        assert (got.body["store"], got.headers["authorization"]) == (False, "Bearer sk-operator")


def chat(client, text):
    answer = client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    assert answer.usage.total_tokens == 10
    return answer.choices[0].message.content


def chat_streamed(client, text):
    messages = [{"role": "user", "content": text}]
    with client.chat.completions.stream(model="m", messages=messages) as stream:
        return stream.get_final_completion().choices[0].message.content


def respond(client, text):
    return client.responses.create(model="m", input=text).output_text


def respond_streamed(client, text):
    with client.responses.stream(model="m", input=text) as stream:
        pieces = [event.delta for event in stream if event.type == "response.output_text.delta"]
        assert stream.get_final_response().output_text == "".join(pieces)
    return "".join(pieces)


@pytest.mark.parametrize("ask", [chat, chat_streamed, respond, respond_streamed])
def test_the_openai_package_holds_two_sessions(connection, ask):
    import openai

    with openai.OpenAI(**connection) as client:
        assert ask(client, FIRST) == f"Hello {NAME}."
        assert ask(client, SECOND) == REMEMBERED


def test_the_readmes_example_does_what_it_says(gateway, upstream, monkeypatch, capsys):
    readme = (Path(__file__).parents[3] / "README.md").read_text()
    example = re.search(r"```python\n(.*?)```", readme, re.S)[1]
    assert "http://127.0.0.1:8750" in example
    monkeypatch.setenv("OPENAI_API_KEY", gateway.granted)
    upstream.answer = lambda got: Says(got.token("EMAIL_ADDRESS"))
    exec(example.replace("http://127.0.0.1:8750", gateway.url), {})
    assert f"`{upstream.got[0].items[-1]['content']}`" in readme
    assert capsys.readouterr().out.split() == ["mia@example.com"] * 2


def test_structured_output_parses_and_an_error_is_the_packages_own(connection, upstream):
    import openai

    class Contact(BaseModel):
        name: str
        email: str

    upstream.answer = Says('{"name": "<PERSON_1>", "email": "\\u003cEMAIL_ADDRESS_1\\u003e"}')
    with openai.OpenAI(**connection) as client:
        parsed = client.responses.parse(model="m", input=FIRST, text_format=Contact).output_parsed
        assert parsed == Contact(name=NAME, email=EMAIL)
        schema = upstream.got[0].body["text"]["format"]["schema"]
        assert schema["properties"] == Contact.model_json_schema()["properties"]
        with pytest.raises(openai.BadRequestError) as caught:
            client.responses.create(model="m", input="Go on", previous_response_id="resp_1")
    assert (caught.value.code, caught.value.param) == ("stored_state", "previous_response_id")


@pytest.mark.parametrize("streamed", [False, True])
def test_an_agent_of_the_agents_sdk_calls_its_tool_with_real_values(
    connection, gateway, upstream, user, streamed
):
    import agents
    import openai

    agents.set_tracing_disabled(True)  # it would send the conversation to OpenAI
    sent = []

    @agents.function_tool
    def send_email(to: str, body: str) -> str:
        """Send an email to a customer."""
        sent.append((to, body))
        return f"queued for {to}"

    async def sessions():
        async with openai.AsyncOpenAI(**connection) as client:
            served = agents.OpenAIResponsesModel("m", client)
            agent = agents.Agent("Support", "Be brief.", model=served, tools=[send_email])
            for text in (FIRST, SECOND):
                if streamed:
                    result = agents.Runner.run_streamed(agent, text)
                    _ = [event async for event in result.stream_events()]
                else:
                    result = await agents.Runner.run(agent, text)
                yield result.final_output

    async def outputs():
        return [output async for output in sessions()]

    assert asyncio.run(outputs()) == [f"Hello {NAME}.", REMEMBERED]
    assert sent == [(EMAIL, f"Hi {NAME}")]
    *_, reasoning, call, result = upstream.got[1].items
    assert reasoning["encrypted_content"] == SEALED
    assert call["call_id"] == result["call_id"] == "call_9fK2mQx7Lp4Zr8Tv1Wb0"
    kept = gateway.texts(user, reveal=True, purpose="check")
    assert kept == [FIRST, f"Hello {NAME}.", SECOND, REMEMBERED]


def test_langchain_holds_two_sessions_and_gets_a_tool_call(connection, monkeypatch):
    from langchain_openai import ChatOpenAI

    monkeypatch.setenv("LANGSMITH_TRACING", "false")

    def send_email(to: str, body: str) -> None:
        """Send an email to a customer."""

    llm = ChatOpenAI(model="m", **connection)
    (call,) = llm.bind_tools([send_email]).invoke(FIRST).tool_calls
    assert call["args"] == {"to": EMAIL, "body": f"Hi {NAME}"}
    assert "".join(chunk.content for chunk in llm.stream(SECOND)) == REMEMBERED
