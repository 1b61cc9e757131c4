"""Every route against every role, another tenant and no key.

The policy is written here a second time, on purpose. A route that the server has and this table
lacks fails the first test.
"""

import pytest
from support.deployment import http
from support.tables import table_with

from twincore.interfaces.web.app import create_app
from twincore.schemas import routes

ROLES = ("agent", "curator", "officer", "auditor", "reviewer", "admin")
SECRET_WORD = "quokka"
USER = {"user_id": "u1"}
SESSION = {"session_id": "s1", **USER}
WRITE = {"text": "likes tea"}

# Address: the roles that may call it, and a request that they could make. {name} is one of the
# default tenant's things.
POLICY = {
    "POST /v1/memories": ("agent curator", WRITE),
    "POST /v1/memories/batch": ("agent curator", {"items": [WRITE]}),
    "POST /v1/memories/list": ("agent curator officer", USER),
    "GET /v1/memories/{memory}": ("agent curator officer", None),
    "PATCH /v1/memories/{memory}": ("agent curator officer", {"pinned": True}),
    "DELETE /v1/memories/{memory}": ("agent curator officer", None),
    "GET /v1/memories/{memory}/history": ("agent curator officer", None),
    "POST /v1/memories/messages": (
        "agent",
        {"messages": [{"role": "user", "content": "hi"}], **USER},
    ),
    "POST /v1/memories/delete": ("agent officer", SESSION),
    "POST /v1/users/merge": ("agent officer", {"source": "visitor", "target": "u1"}),
    "POST /v1/users/wake": ("agent", USER),
    "POST /v1/recall": ("agent curator", {"query": "pet", "intent": "answer", **USER}),
    "POST /v1/route": ("agent curator officer reviewer", {"operation": "write", **WRITE}),
    "POST /v1/facts": ("agent", {"relation": "likes", "value": "tea", **USER}),
    "POST /v1/facts/list": ("agent officer", USER),
    "POST /v1/scenes/list": ("agent officer", USER),
    "POST /v1/profile": ("agent officer", USER),
    "POST /v1/blocks": ("agent", {"name": "persona", "text": "brief", **USER}),
    "POST /v1/blocks/list": ("agent officer", USER),
    "POST /v1/state": ("agent", {"variables": {"step": 1}, **SESSION}),
    "POST /v1/state/list": ("agent officer", SESSION),
    "POST /v1/state/tasks": ("agent officer", SESSION),
    "POST /v1/steps": ("agent", {"output": "3 passed", "action": "test", **SESSION}),
    "POST /v1/steps/list": ("agent officer", SESSION),
    "POST /v1/context": ("agent", {"query": "pet", "budget": 500, **SESSION}),
    "POST /v1/mask": ("agent", {**WRITE, **USER}),
    "POST /v1/unmask": ("agent officer", {"purpose": "care", **WRITE, **USER}),
    "POST /v1/checkpoints": ("checkpointer", {"items": [{"path": ["t"], "data": "x"}], **USER}),
    "POST /v1/checkpoints/list": ("checkpointer", {"path": [], **USER}),
    "POST /v1/checkpoints/delete": ("checkpointer", {"path": ["t"], **USER}),
    "POST /v1/audit/search": ("officer auditor", {"limit": 1000}),
    "POST /v1/audit/export": ("officer auditor", {"since": "2020-01-01T00:00:00Z"}),
    "POST /v1/audit/report": ("officer", {}),
    "GET /v1/audit/checkpoint": ("officer auditor admin", None),
    "GET /v1/audit/key": ("officer auditor admin", None),
    "GET /v1/audit/keys": ("officer auditor admin", None),
    "GET /v1/audit/leaves": ("auditor", None),
    "GET /v1/audit/inclusion?index={entry}": ("officer auditor", None),
    "GET /v1/audit/consistency?old=1": ("officer auditor", None),
    "POST /v1/requests": ("officer", {"type": "erasure", **USER}),
    "POST /v1/requests/list": ("officer", {}),
    "GET /v1/requests/{request}": ("officer", None),
    "POST /v1/requests/{request}/complete": ("officer", {}),
    "POST /v1/requests/{request}/amend": ("officer", {"note": "rang"}),
    "POST /v1/requests/{request}/extend": ("officer", {"reason": "complex"}),
    "POST /v1/requests/{request}/refuse": ("officer", {"reason": "unfounded"}),
    "POST /v1/requests/{request}/package": ("officer", {}),
    "POST /v1/requests/{request}/letter": ("officer", {}),
    "POST /v1/audit/record": ("officer", {}),
    "GET /v1/controller": ("officer", None),
    "POST /v1/controller": ("officer", {"name": "Acme"}),
    "POST /v1/subjects/find": ("officer", USER),
    "POST /v1/subjects/search": ("officer", {"value": "415-555-0142", "mentions": True}),
    "POST /v1/subjects/elsewhere": ("officer", USER),
    "POST /v1/subjects/erase-value": ("officer", {"value": "Mia", "subjects": ["0" * 32]}),
    "POST /v1/audit/exposure": ("officer", {"actor": "operator"}),
    "POST /v1/holds": ("officer", {"reason": "a dispute", **USER}),
    "DELETE /v1/holds/{hold}": ("officer", None),
    "GET /v1/rules": ("reviewer officer auditor", None),
    "GET /v1/rules/history": ("reviewer officer auditor", None),
    "POST /v1/rules/proposals": ("reviewer", {"table": table_with(approvers=2), "reason": "care"}),
    "POST /v1/rules/rollback": ("reviewer", {"version": 1, "reason": "undo"}),
    "GET /v1/rules/proposals": ("reviewer officer auditor", None),
    "GET /v1/rules/proposals/{proposal}": ("reviewer officer auditor", None),
    "POST /v1/rules/proposals/{proposal}/approve": ("reviewer", {}),
    "POST /v1/rules/proposals/{proposal}/reject": ("reviewer", {"comment": "no"}),
    "POST /v1/rules/proposals/{proposal}/activate": ("reviewer", {}),
    "POST /v1/keys": ("admin", {"name": "new", "roles": ["agent"], "tenant": "default"}),
    "GET /v1/keys": ("admin officer", None),
    "DELETE /v1/keys/{key}": ("admin", None),
    "POST /v1/keys/{key}/rotate": ("admin", {}),
    "POST /v1/keys/{key}/restore": ("officer", {}),
    "POST /v1/upkeep/fsck": ("admin", {}),
    "POST /v1/upkeep/vacuum": ("admin", {}),
    "POST /v1/upkeep/publish": ("admin", {}),
    "POST /v1/upkeep/rotate-signing-key": ("admin", {}),
}
# These tell nothing about anyone.
OPEN = {"/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"}
OPEN |= {"/docs/start.js", "/docs/swagger-ui.js", "/docs/swagger-ui.css"}
# These doors make the calls above, and have their own tests of who may come in.
DOORS = ("/console", "/mcp", "/v1/chat/completions", "/v1/responses")


def send(client, address, things):
    method, path = address.split()
    return client.request(method, path.format_map(things), json=POLICY[address][1])


class Unknown(dict):
    def __missing__(self, name):
        return "0" if name == "entry" else "0" * 32


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    # The breaker would otherwise suspend keys that try everything.
    opening = deploy(tmp_path_factory.mktemp("policy"), strikes_per_minute=10**6)
    with opening as deployment, deployment.serving() as url:
        deployment.url = url
        yield deployment


def test_every_route_of_the_server_has_a_policy(site):
    listed = {address.partition("?")[0].format_map(Ids()) for address in POLICY}
    served = {
        f"{method} {route.path}"
        for route in create_app(site.service).routes
        if route.path not in OPEN and not route.path.startswith(DOORS)
        for method in route.methods - {"HEAD"}
    }
    assert served == listed


class Ids(dict):
    def __missing__(self, name):
        return "{id}"


@pytest.mark.parametrize("key", [None, "twc_" + "0" * 64])
def test_no_route_answers_without_a_good_key(site, key):
    size = site.size()
    with http(site.url, key) as client:
        statuses = {address: send(client, address, Unknown()).status_code for address in POLICY}
    assert statuses == dict.fromkeys(POLICY, 401)
    assert site.size() == size


@pytest.mark.parametrize("held", [*ROLES, "agent checkpointer"])
def test_a_role_reaches_its_routes_and_no_others(site, held):
    let_in, held = set(), set(held.split())
    with http(site.url, site.key(*held)) as client:
        for address in POLICY:
            answer = send(client, address, Unknown())
            assert answer.status_code not in (401, 422) and answer.status_code < 500, address
            if answer.status_code != 403 or "This needs the role" not in answer.text:
                let_in.add(address)
    assert let_in == {
        address for address, (roles, _) in POLICY.items() if held & set(roles.split())
    }


def test_another_tenant_learns_nothing_and_changes_nothing(site):
    written = site.memory.remember(f"Keeps a pet {SECRET_WORD}, call 415-555-0142", **USER)
    site.memory.remember(f"A {SECRET_WORD} is a pet")
    site.memory.add_fact("keeps", SECRET_WORD, **USER)
    site.memory.set_block("persona", SECRET_WORD, **USER)
    site.memory.set_state({"pet": SECRET_WORD}, **SESSION)
    site.memory.offload(SECRET_WORD, action="search", **SESSION)
    site.call(routes.PUT_AGENT_CHECKPOINTS, items=[{"path": ["t"], "data": SECRET_WORD}], **USER)
    request = site.request("access", "u1", defer=True)
    things = {
        "memory": written.id,
        "entry": written.audit[0],
        "request": request.id,
        "hold": site.call(routes.HOLD, reason=f"the {SECRET_WORD} case", **USER).id,
        "key": site.call(routes.NEW_KEY, name=SECRET_WORD, roles=["agent"]).id,
        # One table governs every tenant, so its proposals are no tenant's own.
        "proposal": "0" * 32,
    }

    def state():
        return (
            site.call(routes.SUBJECT, **USER),
            site.memory.list(**USER),
            site.memory.context("pet", budget=500, **SESSION).text,
            site.call(routes.AGENT_CHECKPOINTS, path=[], **USER),
            site.call(routes.REQUESTS).items,
            [key for key in site.call(routes.KEYS) if key.tenant == "default"],
        )

    before = state()
    stranger = site.key(
        "agent", "curator", "officer", "admin", "checkpointer", tenant="other", reveal=True
    )
    with http(site.url, stranger) as client:
        for address in POLICY:
            answer = send(client, address, things)
            for private in (SECRET_WORD, "555-0142", request.subject, written.id, things["key"]):
                assert private not in answer.text, address
            if "{" in address:
                assert answer.status_code in (403, 404), address
                assert answer.json() == send(client, address, Unknown()).json(), address
    assert state() == before
