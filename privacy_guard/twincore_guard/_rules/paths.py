"""Names inside home directories, file names and account ids."""

import regex

from twincore_guard._lexicon import (
    COMMON,
    FAMILY,
    FREQUENT,
    GIVEN,
    PLACE,
    RARE_NAME,
    RARE_WORD,
    THING,
    flags,
)
from twincore_guard._rules.context import DIGIT
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import ACCOUNT_ID, IS
from twincore_guard._rules.words import is_any

_WORD = r"\p{Latin}{2,20}+"
_PART = regex.compile(r"\p{Lu}?\p{Ll}+|\p{L}+")
_HOME = (
    r"(?:(?:(?<![\w/])|(?<=file://|/mnt/[a-z]|/var))/(?:home|(?-i:Users))/"
    r"|:[\\/]{1,4}(?:users|benutzer|utilisateurs|usuarios|utenti|gebruikers)[\\/]{1,4})"
)
_HOMES = (r"[\\/]", r"(?:home|users|benutzer|utilisateurs|usuarios|utenti|gebruikers)[\\/]")
# Accounts that a system or a manual makes, and that no dictionary lists.
_MACHINES = (
    r"(?:your|my|app|dev|test|web|db|ftp|azure|admin|runner)?(?:user(?:name)?|name|admin)?"
    r"|ubuntu|ec"
    r"|jovyan|jenkins|linuxbrew|circleci|travis|vscode|codespace|gitpod|postgres|www|pi|nonroot"
    r"|foo|usr|cus|cust|acct|uid|benutzer|utilisateur|usuario|utente|gebruiker"
)
# Given names that programs use as words.
_IN_CODE = (
    "max|min|val|mark|bill|lon|lang|art|grant|ray|tag|page|chip|dev|len|col|del|sum|temp|init"
)
_IN_A_PLACE = "san|santa|santo|sao|monte|saint|port|fort"
_DOCUMENT = r"\.(?:pdf|docx?|odt|rtf|pages|xlsx?|pptx?|txt|csv|jpe?g|png|heic|vcf|eml|zip|mp[34])\b"


def _is_full_name(given: str, family: str) -> bool:
    """At least one of the two has to be a name and hardly anything else."""
    first, last = flags(given), flags(family)
    surname = last & (FAMILY | RARE_NAME)
    only_a_surname = surname and not last & (COMMON | THING)
    if is_any(_IN_A_PLACE, given) or (first & THING and not first & FREQUENT):
        return False
    if not first & GIVEN:
        return False
    if is_any(_IN_CODE, given) or (first & (COMMON | PLACE) and not first & FREQUENT):
        return bool(only_a_surname and (last & FREQUENT or (len(family) > 3 and not last & PLACE)))
    if first & COMMON:
        return bool(only_a_surname or last & FREQUENT)
    return bool(surname or (not last and len(family) > 4))


def _is_named_id(match: Match) -> bool:
    """A usual surname also vouches for a word that no dictionary has."""
    given, family = match["first"], match["second"]
    unlisted = len(given) > 3 and not flags(given) & (COMMON | THING | PLACE | RARE_WORD)
    usual = flags(family) & (FAMILY | FREQUENT | COMMON | THING) == FAMILY | FREQUENT
    return (unlisted and usual) or _is_full_name(given, family)


def _is_personal_account(match: Match) -> bool:
    """Not made of roles, programs and everyday words alone."""
    parts = _PART.findall(match["v"])
    if len(parts) == 2 and _is_full_name(*parts):
        return True
    return any(
        not is_any(_MACHINES, part)
        and (
            (flags(part) & (GIVEN | FREQUENT) == GIVEN | FREQUENT and not is_any(_IN_CODE, part))
            or (not flags(part) & (COMMON | THING) and (len(part) > 3 or not part.isascii()))
        )
        for part in parts
    )


def _is_a_name(match: Match) -> bool:
    name = match["v"]
    named = " " in name or not name.isascii() or flags(name) & GIVEN
    return bool(named) and _is_personal_account(match)


def _is_in_a_file_name(match: Match) -> bool:
    first, second = match["first"], match["second"]
    listed = first.istitle() and not flags(first) & COMMON and _is_full_name(second, first)
    return _is_full_name(first, second) or bool(listed and flags(first) & FAMILY)


RULES = (
    Rule(
        "PERSON",
        rf"{_HOME}(?P<v>\p{{L}}{{2,30}}+(?: {_WORD}(?=[\\/]))?)(?![\w-]|\.\w)",
        0.5,
        _HOMES,
        _is_a_name,
    ),
    Rule(
        "HANDLE",
        rf"{_HOME}(?P<v>\p{{Latin}}[\p{{Latin}}\d_-]{{1,30}}+(?:\.{_WORD}(?=[\\/]))?)(?!\.\w)",
        0.45,
        _HOMES,
        _is_personal_account,
    ),
    # Desmond_Okafor_CV.pdf
    Rule(
        "PERSON",
        rf"(?<!\p{{Latin}})(?:(?P<first>{_WORD})[_.-](?P<second>{_WORD})"
        r"|(?-i:(?P<first>\p{Lu}\p{Ll}{1,20}+)(?P<second>\p{Lu}\p{Ll}{1,20}+)))"
        rf"(?=[\w.()-]{{0,60}}?{_DOCUMENT})",
        0.5,
        (_DOCUMENT,),
        _is_in_a_file_name,
    ),
    # nora_quill_3668
    Rule(
        "HANDLE",
        rf"(?<![\p{{Latin}}\d_.@-])(?P<first>{_WORD})[_.](?P<second>{_WORD})[_.]?\d{{1,8}}+"
        r"(?![\p{Latin}_@(]|\.\p{Latin})",
        0.6,
        (DIGIT, r"[_.][^\W\d_]{2,20}[_.]?\d"),
        _is_named_id,
    ),
    labelled(
        "HANDLE",
        ACCOUNT_ID,
        rf"(?:[\"'*]{{0,2}} ?[:=]| {IS} |[是为]|(?<=id) |(?<=\p{{Han}}))[ \"'`*]{{0,4}}"
        rf"(?P<v>(?:[a-z][._])?{_WORD}(?:(?:[_.-]\p{{Latin}}{{1,20}}+){{1,2}}+(?:[_.-]?\d{{1,8}}+)?+"
        rf""
        r"|[_.]?\d{2,8}+|(?<=\b[a-z][._]\p{Latin}{4,20})))"
        r"(?![\p{Latin}\d_@(\[-]|\.\w)",
        0.6,
        (r"[_.0-9-](?<=[a-z].)[a-z0-9]",),
        _is_personal_account,
    ),
)
