from twincore_routing import Move, Traits, replay

STORE = "id: store, when: {operation: write, user: true}, core: user"
PAY = "id: pay, when: {kind: note, keywords: pay}, refuse: No."
NOTE = Traits("write", True, kind="note", text=None)
CARD = Traits("write", True, pii=frozenset({"CREDIT_CARD"}), text=None)


def counts(impact):
    return impact.requests, impact.changed, impact.unknown


def test_moves_are_counted(table):
    new = table("id: notes, when: {kind: note}, refuse: No.", STORE)
    impact = replay(table(STORE), new, iter([NOTE, CARD, NOTE]))
    assert counts(impact) == (3, 2, 0)
    assert impact.moves == (Move("user core (rule store)", "refused (rule notes)", 2),)


def test_a_new_keyword_is_unknown_without_the_text(table):
    impact = replay(table(STORE), table(PAY, STORE), [NOTE, CARD])
    assert counts(impact) == (2, 0, 1)
    assert any("keyword" in limit for limit in impact.limits)


def test_a_new_keyword_is_known_with_the_text(table):
    requests = [Traits("write", True, kind="note", text=text) for text in ("my pay", "tea")]
    assert counts(replay(table(STORE), table(PAY, STORE), requests)) == (2, 1, 0)


def test_a_keyword_that_both_tables_share_is_no_doubt(table):
    new = table(PAY, STORE + ", retention_days: 5")
    assert counts(replay(table(PAY, STORE), new, [NOTE])) == (1, 0, 0)


def test_the_guard_s_refusals_count(table):
    new = table(STORE, top="guard: {actions: {CREDIT_CARD: refuse}}")
    impact = replay(table(STORE), new, [NOTE, CARD])
    assert impact.moves == (Move("user core (rule store)", "refused by the guard", 1),)
    assert any("guard's policy" in limit for limit in impact.limits)
