"""Long memories as a caller sees them: the passage of a hit, and those in a context."""

import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from support.deployment import Deployment

import twincore_encoders
from twincore.schemas import routes

TOOLS = "\n".join(f"| Tool {n} | {n} euros | {n + 1} days |" for n in range(40))
HANDBOOK = f"""# Harbour club handbook

These rules apply to all members and to their guests, on the water and ashore, in every season.

## Moorings

Each berth is let for a year from April. Lines and fenders are the owner's to supply, and must be
checked after every gale. The pontoons are hosed down on Mondays. Electricity is metered, and is
billed each quarter. A berth that stays empty for two months may be lent to visitors.

## Insurance

Storm damage is covered with an excess of 250 euros. Racing needs a separate policy. Sails older
than ten years are not covered. Bicycle theft is covered up to 1,000 euros if it was locked.

## Workshop

| Item | Deposit | Longest loan |
|---|---|---|
{TOOLS}
| Sewing machine | 75 euros | 3 days |

## Pets

Dogs must be on a lead on the pontoons.

## 餐厅

餐厅每周二休息，其余日子晚上九点关门。

## Clubhouse

Dogs are not allowed in the bar. The showers take tokens, which the office sells.
"""
BICYCLE = "Bicycle theft is covered up to 1,000 euros"


@pytest.fixture(scope="module")
def club(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("club")) as site:
        site.memory.remember(HANDBOOK, kind="published", source="handbook.md")
        site.memory.remember("The office opens at nine", kind="published")
        yield site.memory


def ask(memory, query, budget):
    return memory.context(query, user_id="reader", intent="answer", budget=budget)


def assert_passages_answer(memory):
    for query, heading, answer in [
        ("is bike theft covered?", "Insurance", BICYCLE),
        ("Wie wird der Strom abgerechnet?", "Moorings", "Electricity is metered"),
        ("餐厅几点关门？", "餐厅", "九点"),
        ("deposit for the sewing machine", "Workshop", "75 euros"),
    ]:
        (hit,) = memory.recall(query, intent="answer", limit=1)
        assert hit.text == HANDBOOK and answer in hit.passage.text
        assert hit.passage.text == hit.text[hit.passage.start : hit.passage.end]
        assert hit.passage.heading == f"Harbour club handbook > {heading}"
        assert answer in ask(memory, query, 400).text


def test_a_hit_says_which_passage_matched(club):
    assert_passages_answer(club)
    (short,) = club.recall("when does the office open?", intent="answer", limit=1)
    assert (short.passage.text, short.passage.heading) == ("The office opens at nine", None)


def test_a_context_quotes_the_passages_that_earn_it_and_cites_them(club):
    context = ask(club, "where are dogs allowed?", 1000)
    assert 'from "handbook.md" under "Harbour club handbook > Pets" "Dogs must' in context.text
    assert "not allowed in the bar" in context.text and "Tool 7" not in context.text
    assert [one.source for one in context.citations[:2]] == ["handbook.md"] * 2
    assert context.omitted == {"memories": 1}
    assert "| Item | Deposit |" in ask(club, "sewing machine", 400).text.splitlines()[2]


def test_a_tight_budget_gets_the_sentence_and_an_ample_one_the_whole(club):
    tight, ample = (ask(club, "is bicycle theft covered?", budget) for budget in (115, 9000))
    assert BICYCLE in tight.text and tight.tokens <= 115
    assert "Tool 7" in ample.text and (ample.compression, ample.omitted) == ("none", {})


def test_offsets_follow_a_reveal_and_an_edit(club):
    text = f"Write to ann.other.person@example.com.\n\n{HANDBOOK}\n## Ring 415-555-0142\n\n"
    written = club.remember(text + "For the crane, ask bo@example.com.", user_id="ann")
    (hit,) = club.recall(
        "what about the crane?", user_id="ann", reveal=True, purpose="care", limit=1
    )
    assert hit.passage.text == "For the crane, ask bo@example.com."
    assert hit.text[hit.passage.start : hit.passage.end] == hit.passage.text
    assert hit.passage.heading.endswith("Ring 415-555-0142")
    assert "0142" not in club.recall("what about the crane?", user_id="ann").model_dump_json()

    club.update(written.id, text=f"# The crane\n\nIt lifts two tonnes.\n\n{HANDBOOK}")
    assert (
        club.recall("what about the crane?", user_id="ann")[0].passage.text
        == "It lifts two tonnes."
    )


def test_a_document_pasted_into_this_conversation_is_searched_too(club):
    here = {"user_id": "bo", "session_id": "s"}
    club.remember_many({"text": text, **here} for text in (HANDBOOK, "Please read that"))
    assert BICYCLE in club.context("is bike theft covered?", budget=500, **here).text
    assert club.context("is bike theft covered?", budget=9000, **here).text.count(BICYCLE) == 1


def test_a_released_directory_gives_passages_before_and_after_its_upgrade(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "promises" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(Deployment(tmp_path)) as site:
        site.memory.remember(HANDBOOK)
        identity = site.service.index.encoder.identity
        assert (identity.model, identity.structured) == (twincore_encoders.DEFAULT_MODEL, False)
        assert_passages_answer(site.memory)

        site.call(routes.REINDEX)
        identity = site.service.index.encoder.identity
        assert (identity.model, identity.structured) == (twincore_encoders.GUARD_MODEL, True)
        assert_passages_answer(site.memory)
        assert "vegetarian" in site.memory.recall("what does Mia eat?", user_id="mia")[0].text
        site.assert_sound()
