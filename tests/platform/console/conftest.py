import html
import os
import re
import shutil
import time
from contextlib import ExitStack

import pytest
from support.deployment import http

# Chromium otherwise calls home at each start.
_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def url(site):
    with site.serving() as served:
        yield served


class Visitor:
    """Someone at the console with scripts turned off."""

    def __init__(self, client):
        self.client = client
        self.client.follow_redirects = True
        self.page = None

    @property
    def path(self):
        return self.page.url.path.removeprefix("/console")

    @property
    def text(self):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.page.text)).split())

    @property
    def csrf(self):
        return re.search('name="csrf" value="([^"]+)"', self.page.text)[1]

    def links(self, pattern=""):
        found = map(html.unescape, re.findall('<a [^>]*href="/console([^"]*)"', self.page.text))
        return [link for link in found if re.search(pattern, link)]

    def open(self, path, status=200):
        self.page = self.client.get(f"/console{path}")
        assert self.page.status_code == status, self.text
        return self.text

    def post(self, do, to=None, headers=None, **fields):
        address = self.page.url if to is None else f"/console{to}"
        form = {"csrf": fields.pop("csrf", None) or self.csrf, "do": do, **fields}
        return self.client.post(address, data=form, headers=headers)

    def send(self, do, status=200, **fields):
        self.page = self.post(do, **fields)
        assert self.page.status_code == status, self.text
        return self.text

    def checked(self):
        """The overview, once the ledger's check has ended."""
        for _ in range(600):
            if "Checking:" not in self.open(""):
                break
            time.sleep(0.05)
        return self.text

    def find(self, user_id):
        self.open("/users")
        self.send("find", user_id=user_id)
        return self.path


@pytest.fixture
def visitor(request):
    with ExitStack() as stack:

        def arrive(key=None, at=None):
            someone = Visitor(stack.enter_context(http(at or request.getfixturevalue("url"))))
            someone.open("/sign-in")
            if key:
                someone.send("sign-in", key=key)
            return someone

        yield arrive


@pytest.fixture
def officer(site, visitor):
    return visitor(site.key("officer", name="Priya", reveal=True))


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("TWINCORE_TEST_BROWSER"), "chromium", "chromium-browser")
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if path is None:
        missing = pytest.fail if os.environ.get("TWINCORE_TEST_REQUIRE_ALL") == "1" else pytest.skip
        missing("no chromium is on PATH, and TWINCORE_TEST_BROWSER names none")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def sign_in(browser, url):
    """Gives a page, signed in by keyboard. Every page must keep to the console's promises."""
    contexts, addresses, faults = [], [], []

    def arrive(key, url=url, **options):
        contexts.append(browser.new_context(**{"locale": "en-GB", **options}))
        page = contexts[-1].new_page()
        page.on("request", lambda request: addresses.append(request.url))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.goto(f"{url}/console")
        page.locator("input[name=key]:focus").wait_for()
        page.keyboard.type(key)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{url}/console")
        return page

    yield arrive
    for context in contexts:
        context.close()
    assert faults == []
    assert [
        one for one in addresses if not one.startswith("http://127.0.0.1:") or "mia" in one
    ] == []
