"""The tutorial's examples are run in order, and must print what the page shows."""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from support.commands import TWINCORE

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
END = "-- end of example --"


def examples(page):
    """Gives each example's language, code and output. The install step, in `bash`, is left out."""
    pattern = r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    return re.findall(pattern, page, re.M | re.S)


def script(steps):
    """One shell session, in which neighbouring Python examples share an interpreter."""
    start, stop = "python - <<'PYTHON'\n", "PYTHON\n"
    parts = [
        f"{code}echo '{END}'\n" if language == "sh" else f"{start}{code}print('{END}')\n{stop}"
        for language, code, _ in steps
    ]
    cleanup = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
    return cleanup + "".join(parts).replace(stop + start, "")


def comparable(output):
    """Drops what differs between runs: ids, times, entry numbers, and the layout of tables."""
    output = re.sub(r"^\d+ +(?=\d{4}-)|\d+ entries, \d+ bodies", "", output, flags=re.M)
    output = re.sub(r"\b[0-9a-f]{32}\b|\d{4}-\d\d-\d\d(T[\d:]+Z)?|─+", " ", output)
    return " ".join(output.split())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(tmp_path):
    # The port is the one change to the page, since a developer's own server may be using it.
    steps = examples(PAGE.read_text(encoding="utf-8").replace("8750", free_port()))
    path = f"{Path(TWINCORE).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script(steps)],
        env={**os.environ, "PATH": path, "TMPDIR": str(tmp_path), "no_proxy": "127.0.0.1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Verified: the receipt is as signed." in done.stdout
    for (_, code, shown), printed in zip(steps, done.stdout.split(END)[:-1], strict=True):
        pattern = ".*".join(re.escape(part.strip()) for part in comparable(shown).split("…"))
        assert re.fullmatch(pattern, comparable(printed)), f"{code}printed:\n{printed}"
