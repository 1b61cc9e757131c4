import uuid
from unittest.mock import patch

import pytest
from support.deployment import http
from support.tables import table_with
from support.upstream import Says, recording_upstream

from twincore.interfaces.api import threads

RULES = (
    """{id: no-ads, when: {operation: recall, user: true, purpose: ads},
        core: user, upstream: false}""",
    """{id: no-health, when: {operation: recall, user: true, purpose: shop, category: health},
        core: user, upstream: false}""",
    """{id: discreet, when: {operation: recall, user: true, purpose: care, category: health},
        core: user, reveal: []}""",
    """{id: mailing, when: {operation: recall, user: true, purpose: mailing}, core: user,
        reveal: [EMAIL_ADDRESS], fill_tools: {send_email: [to]},
        fill_urls: ["https://crm.example.com/"]}""",
)


@pytest.fixture(scope="package")
def gateway(deploy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with (
        # Narrow lanes, so that a few calls are enough to fill one.
        patch.dict(threads._WIDTHS, queued=3, other=3),
        recording_upstream() as upstream,
        deploy(folder, upstream_url=upstream.url, upstream_key="sk-operator") as site,
        site.serving() as site.url,
    ):
        site.upstream = upstream
        site.activate(table_with(*RULES))
        site.plain = site.key("agent", name="plain")
        site.granted = site.key("agent", name="granted", reveal=True)
        with http(site.url) as site.http:
            yield site
        site.assert_sound()


@pytest.fixture
def upstream(gateway):
    gateway.upstream.got.clear()
    gateway.upstream.hung_up.clear()
    gateway.upstream.answer = Says("Noted.")
    return gateway.upstream


@pytest.fixture
def user():
    return uuid.uuid4().hex


@pytest.fixture
def post(gateway, upstream, user):
    """Send a body, or a user's message, to the API that the body is for."""

    def post(body, key=None, purpose=None, session=None, **more):
        if isinstance(body, str):
            body = [{"role": "user", "content": body}]
        body = {"model": "m", **({"messages": body} if isinstance(body, list) else body), **more}
        given = {"User": user, "Purpose": purpose, "Session": session}
        headers = {f"Twincore-{name}": value for name, value in given.items() if value}
        headers["Authorization"] = f"Bearer {key or gateway.plain}"
        path = "/v1/responses" if "input" in body else "/v1/chat/completions"
        return gateway.http.post(path, json=body, headers=headers)

    return post
