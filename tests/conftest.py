import gc
import os
from collections import Counter

import platformdirs
import pytest

# With the models' libraries imported, a full collection takes a quarter of a second.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """Of tests that share an id, xdist would silently run only one."""
    shared = [name for name, count in Counter(one.nodeid for one in items).items() if count > 1]
    assert not shared, shared


@pytest.fixture(autouse=True, scope="session")
def _apart_from_the_developer(tmp_path_factory):
    """No test sees the developer's settings, keys or data. Only the models are shared."""
    with pytest.MonkeyPatch.context() as patch:
        models = (
            os.environ.get("TWINCORE_MODELS") or platformdirs.user_cache_path("twincore") / "models"
        )
        for name in list(os.environ):
            if name.startswith("TWINCORE_") and not name.startswith("TWINCORE_TEST_"):
                patch.delenv(name)
        home = tmp_path_factory.mktemp("home")
        patch.setenv("TWINCORE_MODELS", str(models))
        patch.setenv("TWINCORE_DATA", str(home / "data"))
        patch.setenv("TWINCORE_MASTER_KEY_FILE", str(home / "keys" / "master.key"))
        yield
