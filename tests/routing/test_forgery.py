import copy
import dataclasses

import pytest

from twincore_routing import Decision, Traits, default_table, parse


@pytest.fixture
def decision():
    return parse(default_table()).decide(Traits("write", True))


def test_a_decision_cannot_be_replaced_in_part(decision):
    with pytest.raises(TypeError):
        dataclasses.replace(decision, maker=object(), core="system")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_decision_cannot_be_changed(decision, duplicate):
    twin = duplicate(decision)
    with pytest.raises(dataclasses.FrozenInstanceError):
        twin.core = "system"
    with pytest.raises(TypeError):
        vars(twin)["core"] = "system"
    assert twin == decision


def test_a_decision_has_no_subclass():
    with pytest.raises(TypeError):
        type("Forged", (Decision,), {"__post_init__": lambda *_: None})
