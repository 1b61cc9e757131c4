import io
import json
import zipfile

import pytest

from twincore.interfaces.importing import files
from twincore.interfaces.importing._fields import tidy_speaker

NOON = 1710417600  # 2024-03-14T12:00:00Z


def node(parent, role, *parts, seconds=None, type="text", **more):
    message = {
        "author": {"role": role, "name": None, "metadata": {}},
        "create_time": seconds and NOON + seconds,
        "content": {"content_type": type, "parts": list(parts)},
        "metadata": {},
        "recipient": "all",
    }
    return {"parent": parent, "message": message | more}


PHOTO = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-1"}
SPEECH = {"content_type": "audio_transcription", "text": "谢谢", "direction": "in"}
HIDDEN = {"is_visually_hidden_from_conversation": True}
ANSWER = (
    'Try \ue200entity\ue202["city","York",0]\ue201. \ue200cite\ue202turn0search1\ue201【3†source】'
)
CHATGPT = {
    "title": "A trip",
    "create_time": NOON,
    "conversation_id": "c1",
    "current_node": "thanks",
    "mapping": {
        "thanks": node("answer", "user", SPEECH, seconds=9.5, type="multimodal_text"),
        "root": {"parent": None, "message": None},
        "system": node("root", "system", ""),
        "profile": node("system", "user", "Be brief", metadata=HIDDEN),
        "edited": node("profile", "user", "I live in Lodz", seconds=1),
        "asked": node("profile", "user", PHOTO, "I live in Leeds", type="multimodal_text"),
        "thought": node("asked", "assistant", type="thoughts"),
        "call": node("thought", "assistant", "search('trips')", recipient="web"),
        "result": node("call", "tool", "ten results"),
        "answer": node("result", "assistant", ANSWER, seconds=5),
    },
}


def message(uuid, parent, sender, second, *content, text=""):
    return {
        "uuid": uuid,
        "parent_message_uuid": parent or "00000000-0000-4000-8000-000000000000",
        "sender": sender,
        "created_at": f"2024-03-14T12:00:{second:09.6f}Z",
        "text": text,
        "content": list(content),
        "attachments": [],
    }


THOUGHT = {"type": "thinking", "thinking": "They want a trip"}
CALL = {"type": "tool_use", "name": "web_search", "input": {}}
CLAUDE = {
    "uuid": "c1",
    "name": "A trip",
    "chat_messages": [
        message("a", None, "human", 0, {"type": "text", "text": "I live in Leeds"}),
        message("retried", "a", "assistant", 2, {"type": "text", "text": "Try Hull."}),
        message("b", "a", "assistant", 5, THOUGHT, CALL, {"type": "text", "text": "Try York."}),
        message("c", "b", "human", 9.5, text="谢谢"),
    ],
}
TURNS = [
    {"speaker": speaker, "session_id": "c1", "occurred_at": f"2024-03-14T12:00:{at}Z", "text": text}
    for speaker, at, text in [
        ("user", "00", "I live in Leeds"),
        ("assistant", "05", "Try York."),
        ("user", "09.500000", "谢谢"),
    ]
]
MESSAGES = [
    {"role": "system", "content": "Be brief"},
    {
        "role": "user",
        "content": [{"type": "text", "text": "I live in Leeds"}, {"type": "image_url"}],
    },
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "tool_call_id": "1", "content": "ten results"},
    {"type": "function_call_output", "call_id": "1", "output": "ten results"},
    {"type": "mcp_list_tools", "server_label": "maps", "tools": []},
    {"role": "Assistant", "content": "Try York.", "refusal": None, "parsed": None},
]
THREAD = [
    {
        "id": "msg_1",
        "object": "thread.message",
        "created_at": NOON,
        "assistant_id": "asst_1",
        "thread_id": "thread_1",
        "run_id": "run_1",
        "role": role,
        "content": [{"type": "text", "text": {"value": text, "annotations": []}}],
        "attachments": [],
        "metadata": {},
    }
    for role, text in (("user", "I live in Leeds"), ("assistant", "Try York."))
]


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return content.getvalue()


@pytest.mark.parametrize("chat", [CHATGPT, CHATGPT | {"current_node": None}, CLAUDE])
def test_an_export_gives_the_branch_that_was_on_screen(read, saved, tmp_path, chat):
    assert read(json.dumps([chat]), "conversations.json", has_user=True) == TURNS
    archive = zipped({"export/conversations.json": [chat], "user.json": {}, "chat.html": ""})
    assert read(archive, "export.zip", has_user=True) == TURNS
    assert [row.fields for row in files.read_rows(tmp_path, has_user=True)] == TURNS


def test_an_export_in_parts_and_what_it_leaves_out(read):
    private = CHATGPT | {"is_do_not_remember": True}
    parts = {"conversations-001.json": [CHATGPT], "conversations-000.json": [private]}
    notes = []
    assert read(zipped(parts), "export.zip", has_user=True, note=notes.append) == TURNS
    assert len(notes) == 1 and notes[0].endswith(": 13.")


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(MESSAGES),
        json.dumps([MESSAGES]),
        json.dumps({"model": "m", "messages": MESSAGES}, indent=1),
        json.dumps({"messages": MESSAGES, "tools": []}) + "\n",
        "\n".join(map(json.dumps, MESSAGES)),
        json.dumps({"input": MESSAGES, "text": {"format": {"type": "text"}}}),
        json.dumps(THREAD),
    ],
    ids=["list", "lists", "request", "a chat a line", "a message a line", "responses", "thread"],
)
def test_message_lists(read, content):
    rows = read(content, "chat.json", has_user=True)
    assert [(row["speaker"], row["text"]) for row in rows] == [
        ("user", "I live in Leeds"),
        ("assistant", "Try York."),
    ]
    assert rows[0]["session_id"] == rows[1]["session_id"]


def test_a_conversation_keeps_its_session_as_it_grows_and_shares_it_with_no_other(read):
    def sessions(*conversations):
        lines = "\n".join(json.dumps({"messages": one, "user": "u1"}) for one in conversations)
        return [row["session_id"] for row in read(lines, "chats.jsonl")]

    other = [MESSAGES[1], {"role": "assistant", "content": "Try Hull."}]
    first, _, second, _ = sessions(MESSAGES, other)
    assert first != second
    assert sessions([*MESSAGES, {"role": "user", "content": "Thanks"}]) == [first] * 3


def log(read, *requests):
    """Each request is its turns, a letter each, and what stands beside them."""
    lines = (
        json.dumps({"messages": [{"role": "user", "content": one} for one in turns], **beside})
        for turns, beside in requests
    )
    sessions = {}
    for row in read("\n".join(lines), "log.jsonl", has_user=True):
        sessions[row["session_id"]] = sessions.get(row["session_id"], "") + row["text"]
    return list(sessions.values())


def test_a_log_of_requests_gives_each_turn_once(read):
    growing = ["a", "x", "abc", "abc", "xyz", "abcde"]
    assert log(read, *((turns, {}) for turns in growing)) == ["abcde", "xyz"]
    assert log(read, ("a", {}), ("abc", {}), ("axy", {})) == ["abc", "axy"]
    assert log(read, ("a", {"created": NOON}), ("abc", {"created": NOON + 9})) == ["abc"]
    assert log(read, ("a", {"thread_id": 1}), ("abc", {"thread_id": 1})) == ["abc"]


def test_the_same_words_of_another_day_user_or_id_are_another_conversation(read):
    assert log(read, ("ab", {"created": NOON}), ("ab", {"created": NOON + 86400})) == ["ab"] * 2
    assert log(read, ("ab", {"thread_id": 1}), ("abc", {"thread_id": 2})) == ["ab", "abc"]
    assert log(read, ("ab", {"user": "u1"}), ("abc", {"user": "u2"})) == ["ababc"]


def test_a_message_s_own_user_session_time_and_name(read):
    line = {"role": "user", "name": "Ana", "content": "a\0", "timestamp": NOON}
    assert read(json.dumps(line | {"conversation_id": 7, "user_id": "u1"}), "chat.jsonl") == [
        {
            "text": "a\ufffd",
            "speaker": "Ana",
            "occurred_at": "2024-03-14T12:00:00Z",
            "session_id": "7",
            "user_id": "u1",
        }
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps([CLAUDE]), "item 1, message 1: a conversation needs a user: give --user"),
        ('[{"mapping": ["zzz"]}]', "not as ChatGPT exports it"),
        ('{"role": "zzz", "content": "a"}', "line 1, `role`"),
        ('{"role": "user", "content": "a", "customer_id": "zzz"}', "If it is `user_id`"),
        ('{"role": "user", "parts": ["zzz"]}', "`parts` is not a field"),
        (zipped({"notes.md": "zzz"}), "unpack it"),
        (json.dumps({"messages": MESSAGES, "customer_id": "zzz"}), "If it is `user_id`"),
        (json.dumps({"object": "list", "data": THREAD, "last_id": "zzz"}), "oldest first"),
    ],
    ids=range(8),
)
def test_a_fault_is_named_by_place_and_cause(refusal, content, words):
    message = refusal(content, "chat.json")
    assert words in message and "zzz" not in message


@pytest.mark.parametrize(
    ("typed", "speaker"),
    [
        ("User：", "User"),
        ("Zoe\u0308 ", "Zo\xeb"),
        ("客服（小王）", "客服（小王）"),
        ("Jr.", "Jr."),
    ],
)
def test_a_speaker_has_one_spelling(typed, speaker):
    assert tidy_speaker(typed) == speaker


def test_an_archive_that_expands_past_the_limit_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(files, "MAX_DOCUMENT_BYTES", 2**20)
    assert "more than 1 MB" in refusal(zipped({"conversations.json": " " * 2**20}), "export.zip")


def test_an_older_answer_of_claude_s_loses_its_reasoning_and_its_artifact_s_tags(read):
    text = '<antThinking>A <b> plan</antThinking>\nSo: <antArtifact title="P">Run</antArtifact>'
    turns = [
        message("a", None, "human", 0, text=text),
        message("b", "a", "assistant", 1, text=text),
    ]
    rows = read(json.dumps([CLAUDE | {"chat_messages": turns}]), "a.json", has_user=True)
    assert [row["text"] for row in rows] == [text, "So: Run"]
