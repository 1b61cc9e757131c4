import ast
import re
from pathlib import Path

import pytest

from twincore_guard import tokens
from twincore_routing import _words

ROOT = Path(__file__).parents[2]
PACKAGES = ("platform", "privacy_guard", "routing_rules", "audit", "encoders", "training")
# Routing may not import the guard, so a test below holds its pattern to the guard's.
SPELLERS = {"privacy_guard/twincore_guard/tokens.py", "routing_rules/twincore_routing/_words.py"}
# A bracket alone, before a class of capitals or a type's name, or around an f-string's fields.
SYNTAX = re.compile(r"^<$|<[(?:]*\[A-Z|(?<!\(\?P)<[A-Z]{2}|\\d\+>|^<\{\}(?:_\{\})?>$")
PROSE = re.compile(r"(?:[A-Za-z]+[,.:]? ){6}")


def spellings(source):
    tree = ast.parse(source)
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            skipped.update(map(id, node.values))
            text = "".join(p.value if isinstance(p, ast.Constant) else "{}" for p in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            text = node.value
        else:
            continue
        if id(node) not in skipped and SYNTAX.search(text) and not PROSE.search(text):
            yield node.lineno


def test_only_the_guard_spells_tokens():
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    found = {
        path.relative_to(ROOT).as_posix()
        for path in paths
        if "<" in (source := path.read_text(encoding="utf-8")) and any(spellings(source))
    }
    assert found == SPELLERS


@pytest.mark.parametrize(
    "code",
    [
        r're.compile(r"<[A-Z_]+_\d+>")',
        r're.compile(r"<([A-Z]+)>")',
        'x = "call me(?= <PERSON)"',
        'x = f"<{kind}_{number}>"',
        'term.startswith("<")',
        '"<" in subject',
    ],
)
def test_a_spelling_is_noticed(code):
    assert list(spellings(code)) == [1]


@pytest.mark.parametrize("kind", ["PERSON", "EMAIL_ADDRESS", "I9_FORM", "FORM_W2"])
@pytest.mark.parametrize("number", [None, 1, 120])
def test_what_is_spelt_is_read_back(kind, number):
    token = tokens.spell(kind, number)
    assert tokens.parse(token) == (kind, str(number or ""))
    assert tokens.ANY.findall(f"a<{token}>b") == [token]
    assert bool(tokens.NUMBERED.search(token)) == (number is not None)
    assert bool(tokens.BARE.search(token)) == (number is None)
    assert _words._TOKEN.fullmatch(token)[1] == kind


@pytest.mark.parametrize("text", ["<b>", "<person_1>", "<1>", "<PERSON 1>", "<PERSON_1", "a < B >"])
def test_other_brackets_are_no_tokens(text):
    assert not tokens.ANY.search(text)
