"""Secrets in code, commands and connection strings. What only refers to a secret stays."""

import regex

from twincore_guard._rules.remarks import is_placeholder
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import KEY, PASSWORD

_LITERAL = r"[bu]?(?P<quote>[\"'])(?P<v>(?:(?!(?P=quote))[^\n■]){1,200}+)(?P=quote)"
_QUOTED = "[\"']"
# A call that takes a secret, unlike get_secret("name") and ask_password("Prompt").
_TAKES_ONE = regex.compile(
    r"(?:\.|(?:set|with|check|verify|validate|change|update|hash|use)\w{0,12})\Z", regex.IGNORECASE
)


def _is_literal(match: Match) -> bool:
    return any(map(str.isalnum, match["v"])) and not is_placeholder(match["v"])


def _is_no_word(match: Match) -> bool:
    return _is_literal(match) and not regex.fullmatch(r"[\p{L}_ .:-]+|.{0,5}", match["v"])


def _is_argument(match: Match) -> bool:
    earlier = match.string[max(match.start() - 24, 0) : match.start()]
    return bool(_TAKES_ONE.search(earlier)) and _is_literal(match) and ": " not in match["v"]


RULES = (
    labelled(
        "SECRET",
        PASSWORD,
        rf"(?:[\"']\]|\(\))?(?: ?[=!]==? ?| <> |\.equals\(|\)\.to(?:Be|Equal)\(){_LITERAL}",
        0.97,
        (_QUOTED, r"==|!=|<>|\("),
        _is_literal,
    ),
    # A token may also be a parser's, and an argument after the name may be another name.
    labelled(
        "SECRET",
        PASSWORD | KEY,
        rf"(?:(?:[\"']\])? ?[=!]==? ?|[\"']?, ?(?<=\([\w\"'.-]{{1,60}}, ?)){_LITERAL}",
        0.96,
        (_QUOTED, r"==|!=|<>|\("),
        _is_no_word,
    ),
    labelled("SECRET", PASSWORD, rf"\({_LITERAL}", 0.97, (r"\([bu]?[\"']",), _is_argument),
    labelled(
        "SECRET",
        KEY,
        rf"\({_LITERAL}",
        0.96,
        (r"\([bu]?[\"']",),
        lambda match: _is_argument(match) and _is_no_word(match),
    ),
    Rule(
        "SECRET",
        r"(?:(?<!_)|(?<=basic_))(?:login|auth|authenticate|credentials?)(?: ?= ?)?\("
        rf"(?:[\"'][^\"'\n]{{1,80}}[\"']|[\w.]{{1,40}}), ?{_LITERAL}\)",
        0.96,
        (r"[\"']\)", "login|auth|credential"),
        _is_literal,
        anchored=True,
    ),
    # A setting and its value, as an element's attributes or as a call's arguments.
    labelled(
        "SECRET",
        PASSWORD,
        rf"[\"'](?: value=|, ?(?<=(?:define|put|set|setProperty)\([\w\"'.-]{{1,60}}, ?)){_LITERAL}",
        0.97,
        (r"[\"'](?: value=|, ?[\"'])",),
        _is_literal,
    ),
    Rule(
        "SECRET",
        rf"(?:with|encrypted|login) password {_LITERAL}",
        0.97,
        ("password '",),
        _is_literal,
    ),
    # ODBC puts braces around a password that holds a semicolon.
    Rule(
        "SECRET",
        r"; ?(?:pwd|password)=\{(?P<v>(?!\{?\w+\})(?:[^}\n]|\}\}){1,200}+)\}(?=[;\"'\s]|\Z)",
        0.97,
        (r"=\{",),
    ),
    # Oracle's user/password@host, and Go's user:password@tcp(host).
    Rule(
        "SECRET",
        r"(?:oracle:(?:thin|oci):|sqlplus )\w{1,40}/(?P<v>[^\s@]{1,100}+)@",
        1.0,
        ("@", "oracle:|sqlplus "),
        _is_literal,
    ),
    Rule(
        "SECRET",
        r"(?<![\w.-])[\w.-]{1,40}+:(?P<v>(?!//)[^\s\"]{1,100}?)@(?:tcp|unix)\(",
        1.0,
        (r"@(?:tcp|unix)\(",),
        _is_literal,
    ),
    Rule(
        "SECRET",
        rf"<[\w:]{{0,20}}(?:{PASSWORD}|secret|api_?key|token)>(?P<v>[^<■]{{1,4096}}+)</",
        0.97,
        ("</",),
        _is_literal,
    ),
    Rule(
        "SECRET",
        r"identified (?:with \w{1,40} )?by '(?P<v>[^'\n■]{1,200})'",
        0.97,
        ("identified ",),
    ),
    Rule("SECRET", r"\bbearer (?P<v>(?=\S{0,40}\d)[a-z\d._~+/=-]{12,}+)", 0.96, ("bearer ",)),
    # A password may hold a slash, but a port and a path are no password.
    Rule(
        "SECRET",
        r"://[^\s/:@\[]{0,100}:(?P<v>[^\s/\"]{1,200}|(?!\d{0,5}/)[^\s\"@]{1,200})@(?=[\w\[■])",
        1.0,
        ("://", "@"),
        _is_literal,
    ),
    Rule(
        "SECRET",
        r"\bcurl [^\n]{0,200}?(?:-u|--user) [^\s:]{1,60}:(?P<v>[^\s\"']{1,200})",
        1.0,
        ("curl ",),
        _is_literal,
    ),
    Rule(
        "SECRET",
        r"\b(?:mysql[a-z]{0,5}\b[^\n]{0,200}? (?-i:-p)|sshpass -p ?|--password[ =]"
        r"|(?:docker|podman|az|oc) login [^\n]{0,100}?(?<= )-p "
        r"|redis-cli [^\n]{0,100}?(?<= )-a )[\"']?"
        r"(?P<v>[^\s\"'$■-][^\s\"']{2,200})",
        1.0,
        ("mysql|sshpass|--password|-[pa] ",),
        _is_literal,
    ),
)
