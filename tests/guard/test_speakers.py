import pytest

from twincore_guard import Content, is_machine

MACHINES = [
    *("assistant", "AI", "claude", "Claude", "ChatGPT", "gpt-4o", "support_bot", "BillingAgent"),
    *("helpbot", "tool", "system", "客服", "助手", "AI伴侣"),
]
PEOPLE = [
    *("user", "customer", "Abbot", "Talbot", "Claudia", "Aiden", "用户", ""),
    *("<PERSON_1>", "<PERSON>", "<AGENT_ID_1>"),
]


@pytest.mark.parametrize("speaker", MACHINES + PEOPLE)
def test_a_machine_is_told_from_a_person(speaker):
    assert is_machine(speaker) == (speaker in MACHINES)


@pytest.mark.parametrize(
    ("speaker", "name"),
    [("Claude Dupont", "Dupont"), ("Agent Smith", "Smith"), ("Ai Tanaka", "Tanaka")],
)
def test_a_name_beside_a_machines_word_is_masked(guard, speaker, name):
    (scan,) = guard.scan([Content("hello", speaker=speaker)])
    masked = guard.mask(scan, None).speaker
    assert name not in masked
    assert not is_machine(masked)
