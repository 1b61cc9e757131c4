import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from twincore_routing import default_table, diff, json_schema, lint, parse

ROOT = Path(__file__).parents[2]
BOOKING = (ROOT / "examples/booking.yaml").read_text(encoding="utf-8")
TABLE = "schema: 1\nrules: [{id: none, refuse: No.}]\n" + BOOKING


def edited(old, new):
    assert old in TABLE
    return TABLE.replace(old, new, 1)


def test_a_workflow_is_read_as_written_and_a_table_needs_none():
    assert lint(TABLE) == []
    booking = parse(TABLE).workflows["booking"]
    assert (booking.moves["changing"], booking.back["choosing"]) == (("confirmed",), ())
    assert booking.writable("changing") == ["date", "price"]
    assert not parse(default_table()).workflows
    assert BOOKING in (ROOT / "docs/workflows.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "at", "message"),
    [
        ("[changing, stayed, ", "[changing, ", "stayed: {}", "state stayed .* is unreachable"),
        ("stayed: {}", "stayed: {}\n      lost: {to: lost}", "lost:", "lost .* unreachable"),
        ("start: choosing", "start: chosing", "start:", "no state chosing. Did you mean `choos"),
        ("to: confirmed", "to: confirm", "to: confirm", "no state confirm"),
        ("guest: choosing", "guest: paying", "guest:", "no state paying"),
        ("stayed: {}", "stayed: {back: cancelled}", "stayed: {", "never comes before it"),
        ("stayed: {}", "stayed: {too: []}", "stayed: {", "`too` is an unknown .* `to`"),
        ("stayed: {}", "stayed: {}\n      when: {x: 1}", "when:", "description, to, back"),
        ("stayed: {}", "stayed:", "stayed:", "has no value"),
        ("stayed: {}", "stayed: {}\n      Paid: {}", "Paid", "must be a slug"),
        ("guest: choosing", "guest: []", "guest", "must not be an empty list"),
        ("guest: choosing", "the guest: choosing", "the guest", "with no space"),
        ("start: choosing", "start: choosing\n    begin: x", "begin", "unknown field"),
        ("workflows:", "workflows:\n  - {id: booking, start: a, states: {a: {}}}", "- id", "dupl"),
    ],
)
def test_lint_names_the_fault_on_its_line(old, new, at, message):
    (problem,) = lint(text := edited(old, new))
    assert problem.severity == "error" and re.search(message, problem.message)
    assert at in text.splitlines()[problem.line - 1]


def test_a_state_that_leads_to_no_end_is_a_warning_unless_none_does():
    (problem,) = lint(edited("stayed: {}", "stayed: {to: stayed}"))
    assert problem.severity == "warning" and "trap" in problem.message
    endless = "workflows: [{id: lamp, start: on, states: {on: {to: off}, off: {to: on}}}]"
    assert lint(TABLE.replace(BOOKING, endless)) == []


@pytest.mark.parametrize(
    ("old", "new", "said", "loosens"),
    [
        ("stayed: {}", "stayed: {to: changing}", "in stayed may now move to changing", True),
        ("stayed: {}", "stayed: {back: choosing}", "may now go back to choosing", True),
        ("guest: choosing", "guest: [choosing, stayed]", "may now be written in stayed", True),
        ("      guest: choosing\n", "", "`guest` may no longer be written in choosing", False),
        ("[confirmed, cancelled]", "confirmed", "may no longer move to cancelled", False),
        ("The old date", "The first date", "changing has a different description", False),
        ("604800", "2592000", "an idle task lasts 30 days instead of 7 days", True),
        ("    idle_seconds: 604800\n", "", "lasts 15 minutes instead of 7 days", False),
        (BOOKING, "", "is removed. Its running tasks", False),
    ],
)
def test_a_diff_says_what_changes_and_flags_what_loosens(old, new, said, loosens):
    (change,) = diff(parse(TABLE), parse(edited(old, new)))
    assert said in change.text and change.weakens is loosens


def test_a_diff_spells_out_a_new_workflow():
    changes = diff(parse(edited(BOOKING, "")), parse(TABLE))
    assert not any(one.weakens for one in changes)
    assert {one.text.removeprefix("Workflow booking: ") for one in changes} > {
        "a task in changing may move to confirmed, and may go back to confirmed.",
        "a task in stayed is at its end.",
        "`date` may be written in choosing or changing.",
        "an idle task lasts 7 days.",
    }


def test_a_diff_warns_of_the_tasks_that_a_renamed_state_strands():
    texts = [one.text for one in diff(parse(TABLE), parse(TABLE.replace("stayed", "left")))]
    assert any("state stayed is removed. Tasks that are in it" in text for text in texts)


def test_an_editor_checks_a_workflow():
    jsonschema.validate(yaml.safe_load(TABLE), json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(edited("stayed: {}", "Stayed: {}")), json_schema())
