import pytest

from twincore.schemas import routes

SESSION = "twincore_session"


def is_in(someone):
    someone.open("/rules")
    return someone.path == "/rules"


def test_the_cookie_is_private_and_holds_no_key(site, visitor):
    key, someone = site.key("officer"), visitor()
    answer = someone.post("sign-in", key=f" {key}\n").history[0]
    cookie = answer.headers["set-cookie"].lower()
    assert {"httponly", "samesite=strict", "path=/console", "max-age=28800"} < {*cookie.split("; ")}
    assert key[4:] not in cookie + str(site.sql("SELECT * FROM marks"))
    assert someone.client.get("/v1/rules").status_code == 401


def test_the_cookie_is_secure_behind_tls(site, visitor):
    headers = {"Origin": "https://console.example"}
    answer = visitor().post("sign-in", key=site.key("officer"), headers=headers)
    assert "; Secure" in answer.history[0].headers["set-cookie"]


def test_a_wrong_key_or_an_agents_key_does_not_sign_in(site, visitor):
    someone = visitor()
    assert "not known" in someone.send("sign-in", 401, key="twc_wrong")
    assert "twc_wrong" not in someone.page.text
    assert "for officers" in someone.send("sign-in", 403, key=site.key("agent"))
    assert not is_in(someone)


def test_a_session_expires(site, officer):
    site.clock.advance(hours=8, seconds=-1)
    assert is_in(officer)
    site.clock.advance(seconds=1)
    assert not is_in(officer)
    assert "Your session has ended" in officer.text


@pytest.mark.parametrize("ending", ["revoked", "rotated", "expired"])
def test_a_session_dies_with_its_key(site, visitor, ending):
    key = site.call(routes.NEW_KEY, name="Priya", roles=["officer"], ttl_seconds=60)
    someone = visitor(key.key)
    assert is_in(someone)
    if ending == "expired":
        site.clock.advance(seconds=61)
    else:
        site.call(routes.REVOKE if ending == "revoked" else routes.ROTATE, id=key.id)
    assert not is_in(someone)


def test_signing_out_ends_a_copy_of_the_cookie_too(officer, visitor):
    copy = visitor()
    copy.client.cookies.set(SESSION, officer.client.cookies[SESSION])
    assert is_in(copy)
    assert "You are signed out" in officer.send("sign-out", to="/sign-out")
    assert not is_in(copy)


def test_a_session_needs_no_processs_memory(site, visitor):
    site.memory.remember("I like rowing.", user_id="mia")
    with site.serving() as first:
        someone = visitor(site.key("officer"), first)
        path = someone.find("mia")
    site.restart()
    with site.serving() as second:
        someone.client.base_url = second
        assert "I like rowing." in someone.open(path)


def test_a_link_from_another_site_signs_nobody_out(visitor):
    answer = visitor().client.get("/console/rules").history[0]
    assert SESSION not in answer.headers.get("set-cookie", "")


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/console/rules", "/console/rules"), ("/docs", "/console"), ("/console/../docs", "/console")],
)
def test_sign_in_returns_only_to_the_console(site, visitor, wanted, reached):
    someone = visitor()
    someone.open(f"/sign-in?next={wanted}")
    answer = someone.post("sign-in", key=site.key("officer"))
    assert answer.history[0].headers["location"] == reached


def test_a_form_needs_its_own_sessions_token_and_origin(site, officer, visitor):
    site.memory.remember("I like rowing.", user_id="mia")
    other = visitor(site.key("officer", name="Other"))
    officer.open(officer.find("mia") + "/erase")
    elsewhere = {"Sec-Fetch-Site": "same-site"}
    for forged in ({"csrf": "é"}, {"csrf": other.csrf}, {"headers": elsewhere}):
        assert officer.post("erase", confirm="mia", **forged).status_code == 403
    officer.open(officer.path + "?do=erase&confirm=mia")
    assert site.texts("mia") == ["I like rowing."]
    assert visitor().post("sign-in", key=site.key("admin"), csrf="0").status_code == 403


def test_every_answer_has_the_strict_policy(officer):
    for path in ("", "/nowhere", "/static/console.js", "/static/console.css"):
        headers = officer.client.get(f"/console{path}").headers
        policy = headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "*" not in policy
        assert ("static" in path) != (headers["cache-control"] == "no-store")


def test_bad_input_gets_a_page_that_says_so(officer, visitor):
    for path in ("/requests/x%00", "/requests/abc", "/rules/versions/9", "/users/abc", "/a/b"):
        assert "Not found" in officer.open(path, 404)
    for query in ("from=soon", "from=2025-02-02&to=2025-02-01", "before=x", "action=%00"):
        officer.open(f"/trail?{query}", 422)
        assert 'role="alert"' in officer.page.text or "That did not work" in officer.text
    assert officer.client.post("/console/try", content=b"text=%ff").status_code == 422
    assert officer.post("nothing", to="/try").status_code == 422
    assert visitor().post("sign-in", key="k" * 9000).status_code == 413
