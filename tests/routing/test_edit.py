"""Edits of a table's text, which keep its comments and its layout."""

import re

import pytest
import yaml

from twincore_routing import EditError, add_item, carry_over, default_table, parse, put

BLOCK = """\
schema: 1  # the format
guard:
  actions:
    IP_ADDRESS: keep  # for support
  allow:
  - help@example.com  # ours
  - Emma mattress
rules:
# the main rule
- retention_days: 90  # from legal
  id: all
  readers:
    - payroll  # and nobody else
  when: {user: true}
  core: user
  description: |
    Two
    lines

# the end
"""
FLOW = """\
# one line each
schema: 1
rules: [{id: all, when: {user: true}, retention_days: 90, core: user, readers: payroll}] # end"""
LAYOUTS = {"block": BLOCK, "flow": FLOW, "windows": "\ufeff" + BLOCK.replace("\n", "\r\n")}
REFUSAL = {"id": "no", "when": {"keywords": ["工资", "it's: #1", "010"]}, "refuse": "不保存"}


@pytest.mark.parametrize("text", [*LAYOUTS.values(), default_table()], ids=[*LAYOUTS, "shipped"])
@pytest.mark.parametrize(
    ("location", "value"),
    [
        (("rules", 0, "retention_days"), 30),
        (("rules", 0, "retention_days"), None),
        (("rules", 0, "readers"), ["hr", "payroll"]),
        (("rules", 0, "readers"), ["hr"]),
        (("rules", 0, "skip_chatter"), True),
        (("guard", "actions", "PERSON"), "redact"),
        (("guard", "actions", "IP_ADDRESS"), None),
        (("guard", "allow"), ["help@example.com", "O'Neil, #1: [x]", "null"]),
        (("guard", "allow"), []),
    ],
)
def test_an_edit_changes_one_value_and_keeps_every_comment(text, location, value):
    edited = put(text, location, value)
    found = yaml.safe_load(edited)
    for step in location:
        found = found[step] if isinstance(found, list) else (found or {}).get(step)
    assert found == value or sorted(found) == value
    assert set(re.findall(r"# [\w ]+", text)) <= set(re.findall(r"# [\w ]+", edited))
    assert ("\r" in text) == (edited.count("\r\n") == edited.count("\n"))
    parse(edited)


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_rule_goes_first_and_comes_out_again(text):
    edited = add_item(text, ("rules",), REFUSAL, before=0)
    assert yaml.safe_load(edited)["rules"][0] == REFUSAL
    assert put(edited, ("rules", 0), None).split() == text.split()


def test_an_edit_that_an_alias_would_repeat_is_refused():
    text = "rules:\n- {id: a, readers: &who [hr]}\n- {id: b, readers: *who}\n"
    for n in (0, 1):
        with pytest.raises(EditError):
            put(text, ("rules", n, "readers"), ["it"])


def test_an_edit_is_carried_over_without_undoing_the_other():
    base = default_table()
    days = ("rules", 0, "retention_days")
    mine = add_item(put(base, days, 30), ("rules",), REFUSAL, before=0)
    theirs = add_item(put(base, ("approvers",), 2), ("rules",), REFUSAL | {"id": "x"}, before=0)
    text, clashed = carry_over(base, mine, theirs)
    table = yaml.safe_load(text)
    assert {rule["id"] for rule in table["rules"][:2]} == {"no", "x"}
    assert (table["approvers"], table["rules"][2]["retention_days"], clashed) == (2, 30, False)
    assert carry_over(base, mine, put(base, days, 60)) == (mine, True)


def test_an_edit_of_a_rule_that_is_gone_falls_on_no_other():
    base = default_table()
    mine, theirs = put(base, ("rules", 1, "retention_days"), 7), put(base, ("rules", 1), None)
    assert carry_over(base, mine, theirs) == (theirs, True)


def test_edits_of_one_line_or_under_one_id_are_both_kept():
    def edited(type, word, days):
        text = put(default_table(), ("guard", "actions", type), "redact")
        text = put(put(text, ("guard", "allow"), [word]), ("rules", 2, "retention_days"), days)
        refusal = {"id": "no", "when": {"keywords": [word]}, "refuse": "No."}
        return add_item(text, ("rules",), refusal, before=0)

    text, clashed = carry_over(
        default_table(), edited("PERSON", "lamp", 7), edited("HANDLE", "desk", 9)
    )
    table = parse(text)
    assert (set(table.guard.actions), table.guard.allow) == ({"PERSON", "HANDLE"}, ("desk", "lamp"))
    assert [rule.id for rule in table.rules[:3]] == ["no", "no-2", "user-write"]
    assert (table.rules[4].spec.retention_days, clashed) == (7, True)


def test_a_move_a_removal_and_a_comment_are_carried_over():
    base = default_table()
    rules, theirs = yaml.safe_load(base)["rules"], put(base, ("rules", 0, "retention_days"), 5)
    mine = add_item(put(put(base, ("rules", 5), None), ("rules", 0), None), ("rules",), rules[0])
    text, clashed = carry_over(base, mine, theirs)
    assert yaml.safe_load(text)["rules"] == [*rules[1:5], rules[0] | {"retention_days": 5}]
    assert not clashed
    assert carry_over(base, f"# Mine\n{base}", theirs) == (f"# Mine\n{theirs}", False)
