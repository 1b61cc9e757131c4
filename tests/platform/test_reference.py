"""The OpenAPI document teaches every route, and a client made from it works."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.deployment import http

import twincore
from twincore.interfaces.api import manual, openapi
from twincore.schemas.fields import parse
from twincore.schemas.routes import ROUTES

DOCUMENT = openapi.document(ROUTES)
OPERATIONS = {op["operationId"]: op for path in DOCUMENT["paths"].values() for op in path.values()}


def test_every_route_has_a_summary_its_errors_and_an_example_that_is_valid():
    pages = {name: page for _, name, page in manual.pages()}
    assert set(pages) == set(OPERATIONS) == {route.name for route in ROUTES}
    source = "".join(
        path.read_text("utf-8") for path in Path(twincore.__file__).parent.rglob("*.py")
    )
    for route in ROUTES:
        operation, page = OPERATIONS[route.name], pages[route.name]
        assert re.fullmatch(r"[A-Z].* .*\.", operation["summary"]), route.name
        told = str([answer["description"] for answer in operation["responses"].values()])
        for code in ("unauthorized", *page.get("errors", ())):
            assert f"`{code}`" in told
            assert f'"{code}"' in source or code.startswith("proposal_"), code
        by_id = {"id": "0" * 32} if "{id}" in route.path else {}
        assert "example" in page or set(route.request.model_fields) == set(by_id), route.name
        parse(route.request, page.get("example", {}) | by_id)


def test_every_field_is_described():
    models = DOCUMENT["components"]["schemas"].items()
    fields = ((m, n, f) for m, model in models for n, f in model.get("properties", {}).items())
    assert [(model, name) for model, name, field in fields if not field.get("description")] == []


def test_the_examples_that_need_no_id_work_in_the_order_given(site):
    site.key("agent", name="support-bot")
    key = site.key("agent", "checkpointer", "officer", "auditor", "reviewer", "admin", reveal=True)
    routes, failed = {route.name: route for route in ROUTES}, {}
    with site.serving() as url, http(url, key) as client:
        for _, name, page in manual.pages():
            route, example = routes[name], page.get("example", {})
            if "{id}" not in route.path and route.roles != {"operator"}:
                sent = {"json" if route.has_body else "params": example}
                if (answer := client.request(route.method, route.path, **sent)).is_error:
                    failed[name] = answer.json()["code"]
    # One names an invented subject, and the other the only table that there is.
    assert failed == {"subjects.erase-value": "unknown_subject", "rules.rollback": "no_change"}


@pytest.mark.slow
def test_a_generated_typescript_client_type_checks_writes_and_recalls(site, tmp_path):
    if not shutil.which("npm"):
        missing = pytest.fail if os.environ.get("TWINCORE_TEST_REQUIRE_ALL") == "1" else pytest.skip
        missing("npm is not on PATH")
    folder = shutil.copytree(Path(__file__).parents[2] / "examples/typescript", tmp_path / "client")
    with site.serving() as url:
        env = {**os.environ, "TWINCORE_URL": url, "TWINCORE_KEY": site.key("agent")}

        def npm(*arguments):
            return subprocess.run(
                ["npm", *arguments], cwd=folder, env=env, capture_output=True, encoding="utf-8"
            )

        for step in (("install", "--no-audit", "--no-fund"), ("run", "generate"), ("start",)):
            assert (done := npm(*step)).returncode == 0, done.stdout + done.stderr
        assert done.stdout.count("<PERSON_1>, vegetarian") == 2
        client = folder / "client.ts"
        client.write_text(client.read_text().replace("query:", "question:"))
        assert "'question' does not exist" in npm("start").stdout
