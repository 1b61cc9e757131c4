import os
import subprocess
import sys
from dataclasses import replace

import pytest

from twincore import SetupError
from twincore.settings import Settings

URLS = {f"{name}_URL": f"x://zzz@{name}" for name in ("LEDGER", "KEYS", "QDRANT", "MILVUS")}
SERVER = {**URLS, "MASTER_KEY_FILE": "master.key"}


@pytest.fixture
def load(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("TWINCORE_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)

    def loaded(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"TWINCORE_{name}", value)
        return Settings.load("data")

    return loaded


def test_blanks_other_cases_and_dotenv_files_set_nothing(load, tmp_path):
    (tmp_path / ".env").write_text("TWINCORE_EMBEDDER=zzz\n")
    loaded = load(VACUUM_SECONDS=" ", LEDGER_URL="", JOURNAL_DIR="", llm_model="zzz", SERVER="1")
    assert loaded == Settings(tmp_path / "data")


def test_only_load_reads_the_environment(load, tmp_path):
    loaded = load(VACUUM_SECONDS=" 1.5 ", JOURNAL_DIR="j", DATA="other", EMBEDDER="null")
    given = {"vacuum_seconds": 1.5, "journal_dir": tmp_path / "j", "embedder": "null"}
    assert loaded == Settings(tmp_path / "data", **given)
    assert replace(Settings(tmp_path), llm_model="m").vacuum_seconds == 86400


def test_secrets_come_from_files_and_are_never_printed(load, tmp_path):
    (tmp_path / "secret").write_text("\ufeffzzz\n")
    files = {"LLM_KEY_FILE": "secret", "QDRANT_KEY_FILE": "secret", "KEYS_URL_FILE": "absent"}
    loaded = load(**SERVER, **files)
    assert (loaded.llm_key, loaded.server.qdrant_key) == ("zzz", "zzz")
    assert (loaded.server.keys_url, loaded.log_format) == (URLS["KEYS_URL"], "json")
    assert "zzz" not in repr(loaded)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        *(
            ({"VACUUM_SECONDS": bad}, "TWINCORE_VACUUM_SECONDS must be a number above zero.")
            for bad in ("zzz", "0", "-1", "inf", "nan")
        ),
        ({**SERVER, "CORE_TIMEOUT_SECONDS": "zzz"}, "TWINCORE_CORE_TIMEOUT_SECONDS must be"),
        ({"LLM_CONFIDENCE": "1.1"}, "TWINCORE_LLM_CONFIDENCE must be at most 1."),
        ({"LOG_FORMAT": "zzz"}, "TWINCORE_LOG_FORMAT must be json or text."),
        ({"LLM_URL": "zzz"}, "TWINCORE_LLM_URL needs TWINCORE_LLM_MODEL."),
        ({"LLM_KEY_FILE": "zzz"}, "TWINCORE_LLM_KEY_FILE"),
        ({**URLS, "KEYS_URL": " "}, "needs TWINCORE_KEYS_URL, TWINCORE_MASTER_KEY_FILE."),
    ],
)
def test_a_refusal_names_the_variable_and_not_its_value(load, variables, message):
    with pytest.raises(SetupError) as raised:
        load(**variables)
    assert message in str(raised.value) and "zzz" not in str(raised.value)
    assert raised.value.code == "bad_setting"


AS_WINDOWS = """
import platform, socket, time
platform.system = lambda: "Windows"
del socket.AF_UNIX, time.CLOCK_MONOTONIC, time.clock_gettime

import pytest
from typer.testing import CliRunner
from twincore import SetupError, Twincore
from twincore.cli.main import app

Twincore.connect("http://127.0.0.1:8750", "key").close()
with pytest.raises(SetupError, match="Linux with glibc.*macOS 14"):
    Twincore.open()
for words in ("serve", "demo", "doctor", "list", "remember tea", "restore a b", "audit verify"):
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 2 and "Linux with glibc" in result.output, (words, result)
"""


def test_windows_can_connect_and_is_told_where_the_service_runs(load, tmp_path):
    load(DATA="data")
    subprocess.run([sys.executable, "-c", AS_WINDOWS], check=True)
    assert not (tmp_path / "data").exists()
