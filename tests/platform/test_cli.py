import csv
import json
import os
import sqlite3
import stat
import subprocess
from collections import Counter
from contextlib import closing

import pytest
from support.commands import TWINCORE
from support.deployment import http

from twincore.interfaces.importing import run as importing

MIA = "I'm Mia Chen, vegetarian, on 415-555-0142"


def write_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def test_the_first_start_gives_keys_once_and_commands_work_beside_the_server(twincore, tmp_path):
    with twincore.server() as (process, announced):
        keys = {key["roles"][0]: key["key"] for key in announced["keys"]}
        assert set(keys) == {"agent", "curator", "officer", "admin"}
        assert stat.S_IMODE((tmp_path / "keys" / "master.key").stat().st_mode) == 0o600
        with http(announced["url"], keys["agent"]) as client:
            assert client.post("/v1/memories", json={"text": MIA, "user_id": "u1"}).is_success

        second = subprocess.run(
            [TWINCORE, "serve", "--port", "0"],
            env={**os.environ, **twincore.env},
            capture_output=True,
            text=True,
        )
        assert second.returncode == 2
        assert "in use by another Twincore process" in second.stderr

        assert "<PERSON_1>" in twincore("recall", "diet", "--user", "u1").stdout
        remote = {"TWINCORE_URL": announced["url"], "TWINCORE_KEY": keys["agent"]}
        assert twincore.json("list", "--user", "u1", **remote)["items"]
        twincore("erase", "u1", exits=1, **remote)
        for way in ({"TWINCORE_URL": announced["url"]}, {}):
            twincore("erase", "u1", "--tenant", "t2", exits=1, TWINCORE_KEY=keys["officer"], **way)
        twincore("list", "--data", twincore.data, exits=2, **remote)
        twincore("backup", tmp_path / "b", tmp_path / "k")
        assert twincore.json("erase", "u1")["status"] == "completed"
        assert twincore.json("fsck")["faults"] == []
        assert twincore.json("audit", "verify")["ok"]
    assert process.returncode == 0
    with twincore.server(HF_HUB_OFFLINE="1") as (_, announced):
        assert announced["keys"] == []


def test_one_memory_from_remember_to_delete(twincore):
    made = twincore.json("remember", MIA, "--user", "u1", "--metadata", '{"floor": 5}')
    found = twincore.json("recall", "diet", "--user", "u1", "--filters", '{"floor": {"gte": 4}}')
    assert [hit["id"] for hit in found["items"]] == [made["id"]]
    assert twincore.json("get", made["id"], "--reveal", "--purpose", "support")["text"] == MIA
    twincore("update", made["id"], "[red]vegan[/red] \x1b[2J now")
    shown = twincore("list", "--user", "u1", "--reveal", "--purpose", "support").stdout
    assert "[red]vegan[/red]" in shown and "\x1b" not in shown
    assert twincore.json("export", "u1")["count"] == 1
    twincore("delete", made["id"])
    twincore("get", made["id"], exits=1)


def test_a_mistyped_directory_is_not_an_empty_deployment(twincore, tmp_path):
    assert "holds no Twincore data" in twincore("erase", "u1", exits=2).stderr
    assert not twincore.data.exists()


def test_scan_gives_a_line_for_each_line_and_stores_nothing(twincore, tmp_path):
    texts = ["😀 call 415-555-0142", "nothing here", "我的手机是13812345678"]
    file = write_lines(tmp_path / "in.jsonl", [{"text": text, "spans": []} for text in texts])
    lines = twincore.lines("scan", file)
    found = [
        [text[f["start"] : f["end"]] for f in line["findings"]]
        for text, line in zip(texts, lines, strict=True)
    ]
    assert found == [["415-555-0142"], [], ["13812345678"]]
    assert lines[0]["text"] == "😀 call <PHONE_NUMBER_1>"
    assert not twincore.data.exists()


def test_an_import_is_checked_whole_before_any_of_it_is_stored(twincore, tmp_path):
    file = tmp_path / "notes.csv"
    file.write_text("text,occurred_at\nfirst,2024-01-01\nsecond,03/04/2024\n")
    twincore("remember", "a first memory")
    refusal = twincore("import", file, "--user", "u1", exits=1).stderr
    assert "3" in refusal and "--dates" in refusal
    assert twincore.json("list", "--user", "u1")["items"] == []
    assert twincore.json("import", file, "--user", "u1", "--dates", "day-first")["stored"] == 2


@pytest.mark.slow
def test_an_interrupted_import_resumes_without_duplicates(twincore, tmp_path, monkeypatch):
    rows = [{"text": f"note {number % 100}"} for number in range(250)]
    file = write_lines(tmp_path / "notes.jsonl", rows)
    store = importing.store

    def interrupted(source, transport, advance):
        def stop(rows):
            raise KeyboardInterrupt

        return store(source, transport, stop)

    with monkeypatch.context() as patch:
        patch.setattr(importing, "store", interrupted)
        twincore("import", file, "--user", "u1", exits=130)
    done = twincore.json("import", file, "--user", "u1")
    assert done["already_stored"] and done["stored"]
    revealed = ("--reveal", "--purpose", "test")
    stored = twincore.json("list", "--user", "u1", "--limit", 1000, *revealed)["items"]
    assert [memory["text"] for memory in stored] == [row["text"] for row in rows]


def test_bundles_receipts_and_csv_leave_the_deployment(twincore, tmp_path):
    twincore.json("keys", "create", "=cmd()", "--role", "agent", "curator")
    key = twincore.json("keys", "create", "=cmd()", "--role", "agent")["key"]
    twincore("remember", MIA, "--user", "u1", TWINCORE_KEY=key)
    twincore("audit", "export", "--user", "u1", "-o", tmp_path / "trail.csv")
    with (tmp_path / "trail.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any("=cmd()" in cell for cell in cells)
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)

    files = {name: tmp_path / f"{name}.json" for name in ("bundle", "receipt")}
    twincore("audit", "export", "--user", "u1", "-o", files["bundle"])
    twincore("erase", "u1", "-o", files["receipt"])
    public = twincore("audit", "key").stdout.strip()
    elsewhere = {"TWINCORE_DATA": str(tmp_path / "nowhere")}
    for name, file in files.items():
        check = ("audit", "verify", f"--{name}", file, "--key", public)
        twincore(*check, **elsewhere)
        before = file.read_text()
        edited = before.replace("vegetarian", "carnivore").replace('"count": 1', '"count": 2')
        assert edited != before
        file.write_text(edited)
        twincore(*check, exits=1, **elsewhere)


def test_verify_names_an_edited_entry_and_notices_a_rollback(twincore, tmp_path):
    twincore("remember", "first", "--user", "u1")
    ledger = twincore.data / "ledger.db"
    older = ledger.read_bytes()
    entry = twincore.json("remember", "second", "--user", "u1")["audit"][1]
    checkpoint = tmp_path / "head.checkpoint"
    checkpoint.write_text(twincore("audit", "checkpoint").stdout)
    twincore("audit", "verify", "--checkpoint", checkpoint)

    with closing(sqlite3.connect(ledger)) as connection, connection:
        connection.execute("UPDATE bodies SET sealed = randomblob(99) WHERE idx = ?", (entry,))
    assert twincore.json("audit", "verify", exits=1)["index"] == entry

    ledger.write_bytes(older)
    twincore("audit", "verify", "--checkpoint", checkpoint, exits=1)

    ledger.write_bytes(b"no database" * 1000)
    twincore("audit", "verify", exits=1)


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Shanghai"])
@pytest.mark.slow
def test_the_hosts_time_zone_shifts_nothing(twincore, tmp_path, zone):
    times = {"after": "2024-03-05T00:10:00+08:00", "before": "2024-03-04T16:00:00"}
    rows = [{"text": text, "occurred_at": time} for text, time in times.items()]
    script = (
        f"{TWINCORE} import {write_lines(tmp_path / 'in.jsonl', rows)} --user u1 >&2 && "
        f"{TWINCORE} list --user u1 --json && {TWINCORE} audit search --action write --json "
        '--since "$(date -u +%Y-%m-%dT%H:%M:%S -d "-30 minutes")" '
        '--until "$(date -u +%Y-%m-%dT%H:%M:%S -d "+1 minute")"'
    )
    environment = {**os.environ, **twincore.env, "TZ": zone}
    listed, *entries = subprocess.check_output(["sh", "-c", script], env=environment).splitlines()
    stored = {memory["text"]: memory["occurred_at"] for memory in json.loads(listed)["items"]}
    assert stored == {"after": "2024-03-04T16:10:00Z", "before": "2024-03-04T16:00:00Z"}
    assert len(entries) == 6


@pytest.mark.slow
def test_a_real_conversation_from_import_to_erasure(twincore, tmp_path, shared):
    conversation = json.loads((shared / "data" / "recall" / "locomo-0.json").read_text())
    turns = conversation["turns"]
    rows = [
        {
            "text": t["text"],
            "speaker": t["speaker"],
            "occurred_at": t["time"],
            "session_id": f"s{t['session']}",
        }
        for t in turns
    ]
    file = write_lines(tmp_path / "conversation.jsonl", rows)
    assert twincore.json("import", file, "--user", "u1")["stored"] == len(turns)

    names = {turn["speaker"] for turn in turns}
    query = f"What did {min(names)} paint?"
    found = twincore.json("recall", query, "--user", "u1", "--limit", 20)["items"]
    assert "paint" in found[0]["text"].lower()
    assert not any(name in json.dumps(found) for name in names)
    entries = twincore.lines("audit", "search", "--user", "u1", "--action", "write")
    assert set(Counter(entry["log"] for entry in entries).items()) == {
        (log, len(turns)) for log in ("operation", "semantic", "compliance")
    }
    twincore("audit", "verify")

    twincore("erase", "u1")
    assert twincore.json("recall", query, "--user", "u1")["items"] == []
    assert twincore.json("audit", "verify")["bodies_destroyed"] > 3 * len(turns)
