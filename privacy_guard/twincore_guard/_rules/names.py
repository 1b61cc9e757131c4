"""Names that a form or an introduction labels as such. All others are left to the name finder."""

from twincore_guard._lexicon import COMMON, FAMILY, FREQUENT, GIVEN, flags
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import CHINESE_ROLES, INTRODUCTION, NAME, PARTICLE, REMARK
from twincore_guard._rules.words import is_any

_PROPER = r"(?-i:\p{Lu}(?:\p{Ll}|'\p{Lu}))[\p{Latin}-]{0,30}+"
_FULL_NAME = rf"{_PROPER}(?: (?:{PARTICLE} ){{0,2}}{_PROPER}(?! ?:)){{0,3}}"
_NOBODY = "string|str|unknown|none|null|sie|euch|ihnen|herr|frau|dr|señora?|madame|monsieur"


def _is_somebody(match: Match) -> bool:
    first = match["v"].split()[0]
    known = flags(first)
    if is_any(_NOBODY, first) or is_any(NAME, first):
        return False
    return bool(known & FREQUENT) or not (known & COMMON or is_any(REMARK, first))


def _is_chinese_name(match: Match) -> bool:
    name = match["v"]
    titled = name.endswith(("先生", "女士", "小姐", "经理", "老师", "电话", "手机", "姓名"))
    surname = flags(name[0]) & FAMILY if len(name) < 4 else flags(name[:2]) & FAMILY
    return bool(surname) and not titled and not flags(name) & COMMON


RULES = (
    labelled(
        "PERSON",
        NAME,
        r"[\"']? ?[:=] ?[\"'](?P<v>\p{L}[\p{L}\p{M} .'·-]{0,60}?)[\"'](?!\p{L})",
        0.5,
        ("[:=] ?[\"']",),
        lambda match: not is_any(_NOBODY, match["v"]),
    ),
    # Unquoted, as in a log or a query string. In code, a variable or a call stands here.
    labelled(
        "PERSON",
        NAME,
        r"=(?P<v>\p{Latin}{2,30}+(?:[+'-]\p{Latin}{2,30}+){0,3}+)(?![\w(\[]|\.\w)",
        0.5,
        ("=",),
        lambda match: not match["v"].lower().endswith(("name", "none", "null", "first", "last")),
    ),
    labelled(
        "PERSON",
        NAME,
        rf" ?: (?P<v>{_FULL_NAME})(?=[,.]?(?:\n|\Z)|[,.] )",
        0.5,
        (": ",),
        _is_somebody,
    ),
    labelled("PERSON", INTRODUCTION, rf" (?P<v>{_FULL_NAME})", 0.5, check=_is_somebody),
    labelled(
        "PERSON",
        INTRODUCTION,
        r" (?P<v>(?-i:\p{Ll}{3,20}+))(?![\w'-])",
        0.45,
        check=lambda match: bool(flags(match["v"]) & GIVEN) and _is_somebody(match),
    ),
    Rule("PERSON", r"姓名\"? ?: ?\"?(?P<v>\p{Han}{2,4})(?!\p{Han})", 0.5, ("姓名",)),
    # A line of a shipping label or a form.
    Rule(
        "PERSON",
        rf"(?:{CHINESE_ROLES})(?P<colon>\"? ?: ?\"?)?+ ?(?P<v>(?![是为])\p{{Han}}{{2,4}}?)"
        r"(?=[ ,]{0,2}(?:[\d■]|电话|手机)|(?(colon)(?!\p{Han})|(?!)))",
        0.5,
        ("[人户]", CHINESE_ROLES),
        _is_chinese_name,
        anchored=True,
    ),
)
