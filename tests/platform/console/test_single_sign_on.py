"""Single sign-on, against a real OpenID provider on loopback."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from uuid import uuid4

import httpx
import pytest
from support.cluster import free_port, wait_until
from support.deployment import http, refused
from support.tables import table_with

from twincore.settings import Grant, Settings, SignOn

pytestmark = pytest.mark.slow

GROUPS = {
    "privacy": Grant(roles=["officer"], reveal=True),
    "rules": Grant(roles=["reviewer"]),
    "shop-privacy": Grant(roles=["officer"], tenant="shop"),
}
ANA = {"email": "ana@example.com", "name": "Ana Souza", "groups": ["rules", "privacy", "golf"]}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    # The provider needs an older Authlib than Twincore does, so its process has its own copy.
    older, port = tmp_path_factory.mktemp("authlib"), free_port()
    install = ["install", "--quiet", "--no-deps", "--target", older, "authlib==1.6.12"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    serve = ["oidc_provider_mock", "--port", str(port), "--require-nonce", "true"]
    with subprocess.Popen(
        [sys.executable, "-m", *serve], env={**os.environ, "PYTHONPATH": str(older)}
    ) as provider:
        try:
            wait_until(lambda: is_listening(port), "the provider")
            yield f"http://localhost:{port}"
        finally:
            provider.terminate()


@pytest.fixture
def configure(site, url, issuer):
    def change(**changes):
        usual = SignOn(issuer, "twincore", "secret", GROUPS, f"{url}/console/sign-in/callback")
        site.service.settings = replace(site.settings, sign_on=replace(usual, **changes))

    change()
    return change


@pytest.fixture
def sign_on(configure, visitor, issuer):
    def arrive(claims, status=200, account=None, asked=(), answered=()):
        someone, account = visitor(), account or uuid4().hex
        (link,) = someone.links("provider")
        sent = someone.client.get(f"/console{link}", follow_redirects=False).headers["location"]
        with http(issuer) as provider:
            provider.put(f"/users/{account}", json=claims).raise_for_status()
            form = provider.post(httpx.URL(sent).copy_merge_params(asked), data={"sub": account})
        assert form.is_redirect
        someone.back = httpx.URL(form.headers["location"]).copy_merge_params(answered)
        someone.page = someone.client.get(someone.back)
        assert someone.page.status_code == status, someone.text
        assert ("twincore_session" in someone.client.cookies) == (status == 200)
        return someone

    return arrive


def test_groups_give_roles_and_the_ledger_names_the_person(site, sign_on):
    site.memory.remember("I like rowing.", user_id="mia")
    ana = sign_on(ANA)
    assert "ana@example.com officer, reviewer · default" in ana.open("")
    ana.find("mia")
    names = {(one.action, one.actor_name) for one in site.memory.trail(actor="ana@example.com")}
    assert names == {("sign-in", "ana@example.com"), ("list", "ana@example.com")}
    assert b"ana@" not in b"".join(leaf for (leaf,) in site.sql("SELECT leaf FROM entries"))
    assert "ana@" not in str(site.sql("SELECT * FROM marks"))
    other = sign_on({"email": "bo@example.com", "groups": "shop-privacy"})
    other.open("/users")
    assert "officer · shop" in other.send("find", 404, user_id="mia")
    site.assert_sound()


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"answered": {"state": "another"}}, "began elsewhere"),
        ({"answered": {"code": "guessed"}}, "failed a check"),
        ({"answered": {"code": ""}}, "did not sign you in"),
        ({"asked": {"nonce": "another"}}, "failed a check"),
        ({"claims": {**ANA, "aud": "another-client"}}, "failed a check"),
        ({"claims": {**ANA, "iss": "https://another.example"}}, "failed a check"),
        ({"claims": {**ANA, "exp": 1_000_000_000}}, "failed a check"),
    ],
)
def test_a_wrong_answer_signs_nobody_in(site, sign_on, fault, told):
    assert told in sign_on(**{"claims": ANA, **fault}, status=401).text
    assert "sign-in" not in site.actions()


@pytest.mark.parametrize(
    ("claims", "told"),
    [
        ({"groups": ["golf"]}, "None of your groups"),
        ({"groups": ["privacy", "shop-privacy"]}, "more than one tenant"),
        ({"email_verified": False}, "not verified"),
        ({"email": "Operator"}, "no name"),
    ],
)
def test_a_person_with_no_clear_name_or_role_is_refused(sign_on, claims, told):
    assert told in sign_on(ANA | claims, 403).text


def test_an_answer_works_once_and_only_in_the_browser_that_asked(sign_on, visitor):
    ana = sign_on(ANA)
    assert visitor().client.get(ana.back).status_code == 401
    assert ana.client.get(ana.back).status_code == 401


def test_a_session_follows_the_settings(sign_on, configure):
    ana = sign_on(ANA)
    configure(oidc_groups={"rules": GROUPS["rules"]})
    ana.open("/users", 403)
    configure(oidc_groups={"other": GROUPS["rules"]})
    assert "Your session has ended" in ana.open("/rules")


def test_keys_still_work_while_the_provider_is_down(site, configure, visitor, url):
    configure(oidc_issuer=f"{url}/nothing-here")
    someone = visitor()
    assert "could not be reached" in someone.open("/sign-in/provider", 503)
    assert "Overview" in someone.send("sign-in", to="/sign-in", key=site.key("officer"))


@pytest.mark.both_modes
def test_the_two_person_rule_binds_to_the_person(site, sign_on):
    by_name, by_address = (
        site.as_key(site.key("reviewer", name=n)) for n in ("ana  souza", ANA["email"])
    )
    proposal = by_name.propose(table_with(), "Tidy.")
    assert by_address.approve(proposal.id).status == "approved"

    ana, page = sign_on(ANA, account="ana"), f"/rules/proposals/{proposal.id}"
    assert "Approvals: 0 of 1" in ana.open(page) and "Lapsed" in ana.text
    assert "other than its author" in ana.send("approve", 403)
    with refused("not_approved"):
        by_name.activate(proposal.id)
    renamed = sign_on({**ANA, "email": "lima@example.com", "name": "Ana Lima"}, account="ana")
    renamed.open(page)
    renamed.send("approve", 403)

    bo = sign_on({"email": "bo@example.com", "groups": ["rules"]})
    bo.open(page)
    bo.send("approve")
    assert by_name.activate(proposal.id).approved_by == ["bo@example.com"]


def test_someone_who_is_no_reviewer_cannot_make_two_reviewers_one(site, sign_on):
    ana, bo = (site.as_key(site.key("reviewer", name=name)) for name in ("ana", "bo"))
    proposal = bo.approve(ana.propose(table_with(), "Tidy.").id)
    sign_on({**ANA, "name": "ana", "preferred_username": "bo", "groups": ["shop-privacy"]})
    assert ana.proposal(proposal.id).status == "approved"


def test_two_people_with_one_name_are_two(sign_on):
    ana, namesake = sign_on(ANA), sign_on({**ANA, "email": "ana2@example.com"})
    ana.open("/rules/new")
    ana.send("propose", table=table_with(), reason="Tidy.")
    namesake.open(ana.path)
    assert "Approvals: 1 of 1" in namesake.send("approve")


def test_a_browser_comes_back_from_another_site_signed_in(configure, browser, url, issuer):
    with http(issuer) as provider:
        provider.put("/users/ana", json=ANA)
    with browser.new_context(locale="en-GB") as context:
        # The provider's page asks for a stylesheet from a CDN.
        context.route("https://**", lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{url}/console/trail?action=write")
        page.get_by_role("link", name="Sign in with your organisation").click()
        page.get_by_placeholder("sub").fill("ana")
        page.get_by_role("button", name="Authorize").click()
        page.wait_for_url(f"{url}/console/trail?action=write")
        assert "ana@example.com" in page.locator(".who").inner_text()


def test_the_settings_are_whole_or_refused(monkeypatch, tmp_path):
    whole = {
        "ISSUER": "https://id.example.com",
        "CLIENT_ID": "twincore",
        "CLIENT_SECRET": "hunter2",
        "REDIRECT_URL": "https://memory.example.com/console/sign-in/callback",
        "GROUPS": json.dumps({"privacy": {"roles": ["officer"], "reveal": True}}),
    }

    def load(**changes):
        given = {f"TWINCORE_OIDC_{name}": value for name, value in (whole | changes).items()}
        monkeypatch.setattr(os, "environ", given)
        return Settings.load(tmp_path)

    assert load().sign_on.oidc_groups == {"privacy": GROUPS["privacy"]}
    assert "hunter2" not in repr(load())
    for name, value in (
        ("CLIENT_SECRET", ""),
        ("ISSUER", "http://id.example.com"),
        ("GROUPS", "privacy=officer"),
        ("GROUPS", '{"bots": {"roles": ["agent"]}}'),
    ):
        with refused("bad_setting") as caught:
            load(**{name: value})
        assert f"TWINCORE_OIDC_{name}" in str(caught.value)
