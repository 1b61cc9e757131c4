"""What stands where a secret or a user name would, and only speaks of one."""

import re

from twincore_guard._lexicon import is_han
from twincore_guard._rules.rule import Match
from twincore_guard._rules.vocabulary import AND, IS, PASSWORD, REMARK, USER_NAME
from twincore_guard._rules.words import is_any

_PLACEHOLDER = re.compile(
    r"\*+|x{3,}|<.*>|\$[a-z_]+|\$\d"
    r"|\$[({].*|\$env:.*|\{[\w.()\[\]'\"]*\}?|\{\{.*|#\{.*|%s|%\(\w+\)s?"
    r"|%[a-z_]+%",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"none|null|nil|undefined|true|false|str|string|secretstr|bool|boolean|bytes|await|return"
    r"|raise|\w+n't|[a-z_.]+[(\[](?!\d\d).*"
    r"|\(?[a-z_]\w*(?:\.\w+)+\(.*|[a-z]+_\w+\(.*|b64\w+\(.*|[fb][\"'].*"
    r"|(?-i:(?:[A-Z]{1,2}[a-z\d]+){1,4}(?:Token|Key|Credentials?)(?:Types?|T)?)"
    r"|n?(?:var)?(?:char|binary)2?\(\d+\)?|[:@][a-z_]*(?:pass|pwd|token|secret|key)[a-z_]*"
    r"|(?:self|this|os|args|config|settings|process|user|req|request|data|env|var|form)\.[a-z_.]+"
    r"|(?:[a-z_]+\.)+[a-z_]*(?:password|pwd|token|secret|key|value|text)",
    re.IGNORECASE,
)
_BOUND = re.compile(r"[:@][a-z_]\w*", re.IGNORECASE)
_IN_SQL = re.compile(
    r"\b(?:(?:update \S+\s+set|from\s+\S+(?: \w+)?\s+where)\s[^;]*[=<>] ?"
    r"|insert into [^;']+ values ?\((?:[:@]\w+, ?)*+)\Z",
    re.IGNORECASE,
)
_VARIABLE = re.compile(
    r"(?:[a-z_]*_|(?-i:[a-z]+(?=[A-Z])))?(?:pass(?:word|wd)?|pwd?|token|secret|key|hash(?:ed)?"
    r"|input"
    r"|value|id|auth)(?:_[a-z_]+)?|[a-z_]+(?:\.[a-z_]+){2,}|[a-z_]+\.[a-z]*_[a-z_]+",
    re.IGNORECASE,
)
# No dictionary of these languages is at hand, so participles and adjectives go by their form.
_DESCRIBES = re.compile(
    r"(?:ab|an|auf|aus|ein|un|zurück|zuruck|zurueck|weiter|op|uit|in|door|aan)?"
    r"(?:ge|ver|be|ent|ont|hinter)\w{3,}(?:t|en|d)"
    r"|er\w{3,}t|erloschen"
    r"|\w{3,}(?:iert|ig|lich|bar|isch|los|end|lijk|baar|ée?s?|[ai]ble|bile|aire|oire|mente?|ique"
    r"|i[vf]|ief"
    r"|[aiu][dt][oa]|[ao]ri[oa]|ante?)|(?:un|on|mis)\w{4,}(?:t|d)"
)
_GOES_ON = re.compile(rf" (?!{AND} )[^\W\d]", re.IGNORECASE)
_ENGLISH_LABEL = (PASSWORD | USER_NAME).english
_ENGLISH_VERB = (
    rf"(?:,? (?:{IS.english}|to|as|be|now|still|will|has|been|set|changed|reset))+ ?:?|'s"
)


def is_placeholder(value: str) -> bool:
    """As in a template or a prepared statement."""
    return _PLACEHOLDER.fullmatch(value) is not None


def is_parameter(text: str, start: int, value: str) -> bool:
    """As in a prepared statement, where a value would stand in quotes."""
    return bool(_BOUND.fullmatch(value) and _IN_SQL.search(text, max(start - 300, 0), start))


def is_code(match: Match, value: str) -> bool:
    """An expression or a type. Only where the layout is that of code is a bare name a variable."""
    if is_placeholder(value) or _CODE.fullmatch(value):
        return True
    start = match.start("v")
    if is_parameter(match.string, start, value):
        return True
    spaced = match.string.endswith(" = ", 0, start)
    argument = match["sign"] and match.string.startswith((",", ")"), start + len(value))
    return bool((spaced or argument) and _VARIABLE.fullmatch(value))


def is_remark(match: Match, word: str) -> bool:
    """Whether a plain word after the groups `label` and `verb` says something about the label."""
    if is_any(REMARK, word):
        return True
    verb = match["verb"]
    if not verb or is_han(verb[-1]) or verb.endswith((":", "-")):
        return False
    if is_any(_ENGLISH_LABEL, match["label"]) and is_any(_ENGLISH_VERB, verb):
        return False
    after = match.start("v") + len(word)
    return bool(_DESCRIBES.fullmatch(word) or _GOES_ON.match(match.string, after))
