from datetime import UTC, datetime

import pytest
from support.deployment import Clock


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    """One deployment for a file's tests, which keep apart by their users."""
    clock = Clock()
    clock.now = datetime.now(UTC)
    with deploy(tmp_path_factory.mktemp("site"), clock) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def url(site):
    with site.serving() as url:
        yield url


@pytest.fixture
def user(request):
    return request.node.name


@pytest.fixture
def anyio_backend():
    return "asyncio"
