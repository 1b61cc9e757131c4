"""What the write pipeline does for records in particular."""

import pytest
from support.deployment import refused

from twincore.schemas import routes
from twincore.schemas.kinds import KINDS, RecordBody


def test_one_call_may_overwrite_a_checkpoint_twice(site):
    for batch in (["1"], ["2", "3"]):
        items = [{"path": ["p"], "data": data} for data in batch]
        site.call(routes.PUT_AGENT_CHECKPOINTS, user_id="u", items=items)
    (record,) = site.memory.export("u")["records"]
    assert [one["data"] for one in (*record["earlier_versions"], record)] == ["1", "2", "3"]
    site.assert_sound()


def test_a_correction_under_a_hold_retracts_a_fact_whose_consent_is_withdrawn(site):
    key, said = site.key("agent"), site.memory.remember("The blue one, please", user_id="u").id
    fact = {"subject": "user", "relation": "likes", "value": "blue", "sources": [said]}
    site.call(routes.ADD_FACT, user_id="u", purpose="ads", **fact)
    site.call(routes.NEW_REQUEST, type="withdrawal", user_id="u", purpose="ads")
    site.call(routes.HOLD, user_id="u", reason="A dispute")
    assert site.call(routes.UPDATE, key, id=said, text="The red one, please").id == said
    site.call(routes.NEW_REQUEST, type="consent", user_id="u", purpose="ads")
    assert not site.call(routes.FACTS, user_id="u").items


def test_an_edit_with_a_bad_label_logs_no_read(site):
    site.memory.set_block("persona", "Be brief", user_id="u")
    edit = {"user_id": "u", "name": "persona", "text": "and kind", "append": True}
    with refused("invalid"):
        site.call(routes.SET_BLOCK, **edit, readers=["r13800138000"])
    assert site.actions(action="blocks") == []


def test_a_kind_must_fit_its_column():
    with pytest.raises(AssertionError, match="16 characters"):
        type("Long", (RecordBody,), {"kind": "record:appointment"})
    assert "record:appointment" not in KINDS
