import pytest

from twincore_routing import Change, default_table, diff, parse

STORE = "id: store, when: {operation: write, user: true}, core: user"
READ = "id: read, when: {operation: recall, user: true}, core: "
HEALTH = "id: health, when: {category: health}, refuse: No."
DOCTOR = "id: doctor, when: {operation: write, user: true, role: doctor}, core: user"


def flagged(old, new):
    changes = diff(old, new)
    assert changes
    return " ".join(change.text for change in changes if change.weakens)


def test_renaming_a_rule_is_flagged_if_its_memories_would_stop_going_cold(table):
    cold = STORE + ", tiers: {cold_after_days: 9}"
    assert "no longer go cold" in flagged(table(cold), table(cold.replace("store", "keep")))
    assert not flagged(table(STORE), table(STORE.replace("store", "keep")))


def test_no_change_and_a_comment():
    shipped = parse(default_table())
    assert diff(shipped, shipped) == []
    assert not flagged(shipped, parse(default_table() + "# a note\n"))


def test_plain_words():
    longer = parse(default_table().replace(": 90", ": 365"))
    assert diff(parse(default_table()), longer) == [
        Change("Rule user-write: kept 365 days (was: kept 90 days).", weakens=True)
    ]


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        (STORE + ", retention_days: 9", STORE),
        (STORE + ", readers: a", STORE + ", readers: [a, b]"),
        (STORE + ", readers: a", STORE),
        (STORE + ", legal_basis: consent", STORE),
        (STORE + ", skip_chatter: true", STORE),
        (STORE + ", decay: {half_life_days: 9, forget_below: 0.1}", STORE),
        (STORE + ", tiers: {cold_after_days: 9}", STORE),
        (STORE + ", tiers: {cold_after_days: 9}", STORE + ", tiers: {cold_after_days: 10}"),
        (
            STORE + ", tiers: {cold_after_days: 9}",
            STORE + ", tiers: {cold_after_days: 9, warm_importance: 0.9}",
        ),
        (READ + "user", READ + "both"),
        (READ + "both", READ + "both, join: {field: geo_hash, kind: shop}"),
        (STORE.replace("core: user", "refuse: No."), STORE),
        (STORE.replace("true", "true, kind: note"), STORE),
    ],
)
def test_a_looser_rule_is_flagged_and_a_stricter_one_is_not(table, strict, loose):
    assert flagged(table(strict), table(loose))
    assert not flagged(table(loose), table(strict))


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ("approvers: 2", ""),
        ("", "guard: {actions: {PERSON: keep}}"),
        ("guard: {actions: {PERSON: redact}}", ""),
        ("guard: {actions: {SECRET: refuse}}", ""),
        ("", "guard: {allow: [Mia Chen]}"),
        ("guard: {patterns: [{type: ID, regex: E1}]}", ""),
        ("examples: [{request: {operation: write, user: false}, rule: null}]", ""),
    ],
)
def test_a_looser_policy_is_flagged_and_a_stricter_one_is_not(table, strict, loose):
    assert flagged(table(STORE, top=strict), table(STORE, top=loose))
    assert not flagged(table(STORE, top=loose), table(STORE, top=strict))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ([HEALTH, STORE], [STORE], "Rule health is removed"),
        ([HEALTH, STORE], [DOCTOR, HEALTH, STORE], "Rule doctor is added before health"),
        ([HEALTH, DOCTOR], [DOCTOR, HEALTH], "moves"),
        ([HEALTH, STORE], [HEALTH.replace("health}", "health, kind: a}"), STORE], "now matches"),
    ],
)
def test_getting_around_a_refusal_is_flagged(table, old, new, words):
    text = flagged(table(*old), table(*new))
    assert words in text
    assert "writes that rule health took now go to rule" in text
    assert not flagged(table(*new), table(*old))


def test_harmless_moves_and_renames_are_not_flagged(table):
    assert not flagged(table(STORE, READ + "user"), table(READ + "user", STORE))
    assert not flagged(table(HEALTH, STORE), table(HEALTH, DOCTOR, STORE))
    assert not flagged(table(STORE), table(STORE.replace("store", "keep")))


def test_a_pattern_that_could_hide_a_refused_keyword_is_flagged(table):
    rules = ("id: stop, when: {keywords: salary}, refuse: No.", STORE)
    hiding = "guard: {patterns: [{type: WORD, regex: salary}]}"
    assert "keywords" in flagged(table(*rules), table(*rules, top=hiding))
