import re
import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a program in this process, where the models are loaded, and give what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TWINCORE_MASTER_KEY_FILE", str(tmp_path / "keys" / "master.key"))

    def run(path):
        runpy.run_path(str(path), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def test_the_support_agent(run):
    lines = run(ROOT / "examples" / "support_agent.py")
    assert "<PHONE_NUMBER_1>" in lines[0] and "Mia" not in lines[0] + lines[1]
    assert "bought a tent" in lines[1] and lines[1].endswith("(returns.md)")
    assert "415-555-0142" in lines[2]
    assert lines[3] == "Trail of that memory: write, reveal"
    assert lines[4:] == ["Erasure: completed", "Memories left: 0", "Handbook pages left: 3"]


def test_the_langgraph_agent(run):
    assert run(ROOT / "examples" / "langgraph_agent.py") == [
        "Agent: Nice to meet you. May I remember that?",
        "Agent: I remember: I'm <PERSON_1>, and I am vegetarian.",
        "Erasure: completed",
        "Agent: Nice to meet you.",
    ]


@pytest.mark.parametrize("page", ["python.md", "langgraph.md"])
def test_the_code_in_the_docs_prints_what_its_comments_say(page, run, tmp_path):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    expected = re.findall(r"print\(.*\)  # (.*)", code)
    assert expected
    (tmp_path / "page.py").write_text(code)
    assert run(tmp_path / "page.py") == expected
