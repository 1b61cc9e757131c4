import os
from functools import partial
from pathlib import Path

import pytest
from support.commands import Commands
from support.deployment import deployed
from support.templates import copying_new_databases

SERVER_MODE = os.environ.get("TWINCORE_TEST_MODE") == "server"


def pytest_generate_tests(metafunc):
    if "site" in metafunc.fixturenames and metafunc.definition.get_closest_marker("both_modes"):
        metafunc.parametrize("site", ["embedded", "server"], indirect=True)


def pytest_itemcollected(item):
    """Add the marks that follow from a test's fixtures. The Makefile selects by them."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    on_servers = any(str(parameters.get(name)).endswith("server") for name in ("site", "engine"))
    if on_servers or "bench" in item.fixturenames:
        item.add_marker(pytest.mark.slow)
    if embedded_only := item.get_closest_marker("embedded_only"):
        (reason,) = embedded_only.args
        item.add_marker(pytest.mark.skipif(SERVER_MODE, reason=reason))
    elif "deploy" in item.fixturenames and "site" not in parameters:
        item.add_marker(pytest.mark.follows_mode)


@pytest.fixture(autouse=True, scope="session")
def _database_templates():
    with copying_new_databases():
        yield


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    from support.cluster import Cluster, find_program

    if not (find_program("postgres") and find_program("redis-server")):
        required = os.environ.get("TWINCORE_TEST_REQUIRE_ALL")
        (pytest.fail if required else pytest.skip)("PostgreSQL and Redis are not installed")
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="session")
def deploy(request):
    """Opens a deployment in the mode of this run. It takes what `Deployment` takes."""
    return partial(deployed, request.getfixturevalue("cluster") if SERVER_MODE else None)


@pytest.fixture
def site(request, tmp_path, deploy):
    if mode := getattr(request, "param", None):
        deploy = partial(deployed, request.getfixturevalue("cluster") if mode == "server" else None)
    with deploy(tmp_path) as deployment:
        yield deployment


@pytest.fixture
def memory(site):
    return site.memory


@pytest.fixture
def twincore(tmp_path):
    return Commands(tmp_path)


@pytest.fixture
def shared():
    folder = Path(__file__).parents[3] / "shared"
    if not folder.is_dir():
        pytest.skip("the evaluation data is not beside this checkout")
    return folder
