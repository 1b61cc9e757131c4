import subprocess
import sys

import twincore_guard


def test_token_syntax_loads_neither_numpy_nor_the_guard():
    code = "import sys; from twincore_guard import tokens; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "twincore_guard.tokens" in loaded
    assert not {"numpy", "twincore_guard._guard"} & set(loaded)


def test_every_public_name_is_there():
    assert [name for name in twincore_guard.__all__ if not hasattr(twincore_guard, name)] == []


def test_the_guard_loads_presidio_only_for_its_recognizers():
    code = "import sys; from twincore_guard import Guard; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "twincore_guard._finder" in loaded
    assert "presidio_analyzer" not in loaded
