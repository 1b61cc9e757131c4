import base64
import json
import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.capabilities import BASE_CAPABILITIES
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from support.deployment import Deployment, refused

from twincore import Invalid, Twincore
from twincore.integrations.langgraph import TwincoreSaver

MIA = "I'm Mia Chen on 415-555-0142, password hunter2!x \0"


class State(TypedDict):
    notes: Annotated[list, operator.add]


def graph(saver):
    """Two nodes side by side, one of them a subgraph that stops to ask."""
    inner = StateGraph(State).add_node("ask", lambda _: {"notes": [interrupt("Which day?")]})
    return (
        StateGraph(State)
        .add_node("book", inner.add_edge(START, "ask").compile())
        .add_node("sign", lambda _: {"notes": [b"\xff"]})
        .add_edge(START, "book")
        .add_edge(START, "sign")
        .compile(checkpointer=saver)
    )


def thread(user=None):
    return {"configurable": {"thread_id": "t", **({"user_id": user} if user else {})}}


@pytest.mark.anyio
@pytest.mark.parametrize("way", ["open", "connect"])
@pytest.mark.slow
async def test_the_conformance_suite_passes(site, url, user, way):
    with Twincore.connect(url, site.key("agent", "checkpointer")) as far:

        @checkpointer_test(name="Twincore")
        async def saver():
            yield TwincoreSaver(far if way == "connect" else site.memory, user_id=user)

        report = await validate(saver)
    for capability in BASE_CAPABILITIES:
        result = report.results[capability.value]
        assert (result.failures, result.tests_passed > 0) == ([], True)


def test_a_graph_resumes_after_a_restart_with_its_state_exact(tmp_path):
    site = Deployment(tmp_path)
    try:
        paused = graph(TwincoreSaver(site.memory)).invoke({"notes": [MIA]}, thread("u1"))
        assert paused["__interrupt__"][0].value == "Which day?"
        site.restart()
        again = graph(TwincoreSaver(site.memory))
        assert again.get_state(thread("u2")).values == {}
        done = again.invoke(Command(resume="Friday"), thread("u1"))
        assert done["notes"] == [MIA, MIA, "Friday", b"\xff"]
        site.assert_sound()
    finally:
        site.close()
    files = [path.read_bytes() for path in site.settings.data.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in content for content in files)


@pytest.mark.anyio
async def test_history_can_be_forked_from_the_configs_that_it_gives(site, user):
    one = graph(TwincoreSaver(site.memory))
    await one.ainvoke({"notes": ["a"]}, thread(user))
    await one.ainvoke(Command(resume="Friday"), thread(user))
    history = [state async for state in one.aget_state_history(thread(user))]
    assert [state.metadata["step"] for state in history] == [1, 0, -1]
    fork = await one.aupdate_state(history[0].config, {"notes": ["b"]}, as_node="sign")
    assert (await one.aget_state(thread(user))).config["configurable"] == fork["configurable"]
    assert (await one.aget_state(history[0].config)).values == history[0].values


def test_a_subgraphs_state_is_read_and_changed_for_the_right_user(site, user):
    one = graph(TwincoreSaver(site.memory))
    for name in (user, f"{user}2"):
        one.invoke({"notes": [name]}, thread(name))

    def inner(name):
        return next(t.state for t in one.get_state(thread(name), subgraphs=True).tasks if t.state)

    signal = next(task.state for task in one.get_state(thread(user)).tasks if task.state)
    assert inner(f"{user}2").values == {"notes": [f"{user}2"]}
    assert one.get_state(signal).values == inner(user).values == {"notes": [user]}
    one.update_state(signal, {"notes": ["b"]})
    assert inner(user).values == {"notes": [user, "b"]}
    assert inner(f"{user}2").values == {"notes": [f"{user}2"]}


def test_checkpoints_are_logged_exported_and_erased_but_never_recalled(site, user):
    saver = TwincoreSaver(site.memory, user_id=user)
    graph(saver).invoke({"notes": [MIA]}, thread())
    assert len(site.memory.recall("Mia Chen", user_id=user)) == len(site.texts(user)) == 0
    assert "record" in site.actions(user_id=user)
    kept = [json.loads(one["data"]) for one in site.memory.export(user)["records"]]
    states = [one["checkpoint"].partition(":")[2] for one in kept if isinstance(one, dict)]
    assert any(MIA.encode() in base64.b64decode(state) for state in states)
    assert site.memory.erase(user).status == "completed"
    assert list(saver.list(None)) == []


def test_the_grant_and_the_user_are_needed(site, user):
    with refused("role_required"):
        TwincoreSaver(site.agent(), user_id=user).get_tuple(thread())
    nobodys = TwincoreSaver(site.memory)
    for attempt in (
        lambda: graph(nobodys).invoke({"notes": []}, thread()),
        lambda: nobodys.delete_thread("t"),
        lambda: TwincoreSaver(site.memory, user_id=user).get_tuple(thread("someone")),
    ):
        with pytest.raises(Invalid, match="user_id"):
            attempt()
    bound = TwincoreSaver(site.agent("checkpointer", user_id=user))
    graph(bound).invoke({"notes": ["a"]}, thread())
    assert nobodys.get_tuple(thread(user)).checkpoint["channel_values"]["notes"] == ["a"]
    bound.delete_thread("t")
    assert nobodys.get_tuple(thread(user)) is None
