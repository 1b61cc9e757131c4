"""A booking that runs under a declared workflow, through a change of date and back.

Run it with `python examples/booking.py`. It keeps its data in a temporary directory.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from twincore import Conflict, Twincore


def main(memory: Twincore) -> None:
    change = partial(memory.set_state, user_id="c-1042", session_id="chat-7", workflow="booking")

    booked = change({"guest": "Mia Chen", "date": "3 May", "price": 90}, to="confirmed")
    print("Booked:", booked.state, booked.variables)

    # The date is frozen until the booking is opened for a change.
    try:
        change({"date": "10 May"})
    except Conflict as refusal:
        print("Refused:", refusal.code, refusal)

    change({}, to="changing")
    context = memory.context("Is 10 May free?", user_id="c-1042", session_id="chat-7", budget=500)
    print("Context:", next(line for line in context.text.splitlines() if "workflow" in line))
    moved = change({"date": "10 May", "price": 140}, to="confirmed")
    print("Moved:", moved.state, moved.variables)

    # "That much? What did I have before?"
    (earlier,) = memory.state(user_id="c-1042", session_id="chat-7", in_state="changing")
    print("Before:", earlier.variables["date"], "at", earlier.variables["price"])
    restored = change({}, back_to="confirmed")
    print("Back:", restored.state, restored.variables, "from version", restored.restored_from)


def declare_the_workflow(folder: Path) -> None:
    """Add booking.yaml to the table in force. One person proposes it, and another approves."""

    def twincore(*arguments: str, **environment: str) -> Any:
        command = [Path(sys.executable).with_name("twincore"), *arguments, "--json"]
        return json.loads(subprocess.check_output(command, env=os.environ | environment))

    reviewer = twincore("keys", "create", "bo", "--role", "reviewer")["key"]
    workflows = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    table = folder / "table.yaml"
    table.write_text(twincore("rules", "show")["table"] + workflows, encoding="utf-8")
    proposal = twincore("rules", "propose", str(table), "--reason", "Take bookings")["id"]
    twincore("rules", "approve", proposal, TWINCORE_KEY=reviewer)
    twincore("rules", "activate", proposal)


if __name__ == "__main__":
    # This changes a routing table, so no setting in your shell may lead it to a real deployment.
    for name in [name for name in os.environ if re.match("TWINCORE_(?!MODELS$)", name)]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TWINCORE_DATA"] = str(Path(folder, "data"))
        os.environ["TWINCORE_MASTER_KEY_FILE"] = str(Path(folder, "keys", "master.key"))
        declare_the_workflow(Path(folder))
        with Twincore.open(Path(folder, "data")) as memory:
            main(memory)
