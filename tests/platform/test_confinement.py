"""An agent is confined by the service, whichever way its calls arrive."""

from contextlib import ExitStack, closing

import pytest
from support.deployment import refused

from twincore.interfaces.client.local import Local
from twincore.interfaces.client.remote import Remote
from twincore.interfaces.web import app, server
from twincore.operations import dispatch, keys
from twincore.schemas import routes
from twincore.schemas.agents import Agent

MIA = "mia: 好"
SOCKET = pytest.param("socket", marks=pytest.mark.embedded_only("it is in the data directory"))


@pytest.fixture(params=["in process", SOCKET, "url"])
def transport(request, site):
    with ExitStack() as stack:
        if request.param == "in process":
            yield Local(site.runtime)
        elif request.param == "socket":
            listener = stack.enter_context(server.operator_socket(site.settings.data))
            served = app.create_app(site.service, operator=True)
            stack.enter_context(server.in_background(served, listener))
            remote = Remote.on_socket(site.settings.data / server.SOCKET, None, None)
            yield stack.enter_context(closing(remote))
        else:
            url, key = stack.enter_context(site.serving()), site.key("agent", "curator", "officer")
            yield stack.enter_context(closing(Remote.at(url, key, None, 0)))


def test_an_agent_reaches_only_its_users_memory(site, transport):
    agent = Agent(MIA)
    own = transport.call(routes.WRITE, {"text": "I row", "user_id": MIA}, agent).id
    theirs = site.memory.remember("I play the oboe", user_id="wei").id
    shared = site.memory.remember("Lessons are on Fridays").id
    with refused("not_found"):
        transport.call(routes.DELETE, {"id": theirs}, agent)
    with refused("role_required"):
        transport.call(routes.DELETE, {"id": shared}, agent)
    with refused("other_user"):
        transport.call(routes.LIST, {"user_id": "wei"}, agent)
    with refused("other_user"):
        transport.call(routes.NEW_REQUEST, {"type": "erasure", "user_id": MIA}, agent)
    transport.call(routes.DELETE, {"id": own}, agent)
    assert site.texts(MIA) == [] and site.memory.get(theirs) and site.memory.get(shared)


def test_a_server_that_cannot_confine_an_agent_does_nothing(site, transport, monkeypatch):
    if isinstance(transport, Local):
        pytest.skip("there is no server")
    monkeypatch.setattr(app, "AGENT_SCHEME", None)
    theirs = site.memory.remember("I play the oboe", user_id="wei").id
    with refused("unauthorized") as caught:
        transport.call(routes.DELETE, {"id": theirs}, Agent(MIA))
    assert "too old" in str(caught.value) and site.memory.get(theirs)


def test_only_the_operators_model_passes_every_list_of_readers(site):
    site.memory.remember("I row on Sundays", user_id=MIA, readers=["payroll"])
    asked, keyed = {"user_id": MIA}, Local(site.runtime, key=site.key("agent", "officer"))
    assert Local(site.runtime).call(routes.LIST, asked, Agent(MIA))
    assert not keyed.call(routes.LIST, asked, Agent(MIA))
    assert not Local(site.runtime).call(routes.LIST, asked, Agent(framework=True))


def test_the_consoles_reads_need_a_role_but_spend_no_rate_and_log_nothing(site):
    caller = keys.authenticate(site.service, site.key("auditor", name="Ada", rate_per_minute=1))
    size = site.size()
    for _ in range(3):
        assert dispatch.call(site.service, caller, routes.VIEWER, {}).name == "Ada"
        with refused("role_required"):
            dispatch.call(site.service, caller, routes.CLOSED_REQUESTS, {})
    assert site.size() == size
    assert dispatch.call(site.service, caller, routes.RULES, {})


def test_every_route_has_a_handler():
    declared = {route for route in vars(routes).values() if isinstance(route, routes.Route)}
    assert declared == set(dispatch.HANDLERS)


def test_an_agent_cannot_delete_what_a_restriction_keeps(site, transport):
    kept = site.memory.remember("I row", user_id=MIA).id
    site.call(routes.NEW_REQUEST, type="restriction", user_id=MIA)
    with refused("not_found"):
        transport.call(routes.DELETE, {"id": kept}, Agent(MIA))
    assert site.memory.get(kept).text == "I row"
