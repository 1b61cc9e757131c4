"""Email addresses, handles, and network addresses."""

import ipaddress

import regex

from twincore_guard._lexicon import COMMON, GIVEN, THING, flags
from twincore_guard._rules.context import DIGIT, before
from twincore_guard._rules.remarks import is_parameter, is_remark
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import IS, USER_NAME

_LOCAL = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d_.%+-]"
_LABEL = r"[\p{Latin}\p{Cyrillic}\d-]{1,63}+"
# In scheme://user:password@host, what looks like an address is a secret and a host.
_URL_USER = regex.compile(r"://[^\s/:@\[]{0,100}:(?:[^\s/\"]*|(?!\d{0,5}/)[^\s\"@]*)\Z")
_MAILBOXES = "gmail|hotmail|outlook|yahoo|icloud|protonmail|qq|163"
_FILE_ENDINGS = ("png", "jpg", "jpeg", "svg", "gif", "webp", "js", "css")
# Words that follow an @ in code or in chat, and name nobody.
_NOT_HANDLES = regex.compile(
    r"here|channel|everyone|all|home|work|noon|param|returns?|throws|media|import|property|override"
    r"|(?:static|class|abstract)method|dataclass|(?:lru_)?cache|test|deprecated|latest|autowired"
    r"|component|service|controller|repository|entity|transactional|bean|inject(?:able)?|nullable"
    r"|[a-z]+mapping|keyframes|font-face|tailwind|apply|author|since|see|todo|example|mentions?"
    r"|(?:pytest|app|router|functools)\..*|\d+(?:[ap]m|k|x)?|[\d.]+|所有人|全体成员",
    regex.IGNORECASE,
)
# The definition below a decorator, perhaps with more decorators between.
_DECORATES = regex.compile(
    r"(?:\r?\n[ \t]*+@[^\n]{1,200}+){0,8}+\r?\n[ \t]*+(?:(?:async )?def \w+\(|class \w+ ?[:({]"
    r"|(?:public|private|protected|export) [\w<>\[\] ]{1,200}[({;])"
)
_BROWSER = regex.compile(r"Mozilla/\d[^\"\n]* [A-Z][A-Za-z]{1,30}/\Z")
_VERSION = regex.compile(
    r"(?:\bv|version|release|build|firmware|section|==|版本号?)\W{0,3}(?:is )?\Z"
)


def _email_length(match: Match) -> bool | int:
    if _URL_USER.search(before(match, 200)):
        return False
    head, _, last = match[0].rpartition(".")
    domain = head.partition("@")[2]
    # "mia@example.com.Then": a new sentence with no space before it.
    if last.istitle() and "." in domain and domain.islower():
        return len(head)
    return last.lower() not in _FILE_ENDINGS and not match[0].startswith("git@")


def _is_handle(match: Match) -> bool:
    opens_line = before(match).rpartition("\n")[2].strip() == ""
    decorator = opens_line and _DECORATES.match(match.string, match.end())
    code = decorator or is_parameter(match.string, match.start(), match[0])
    return not (code or _NOT_HANDLES.fullmatch(match[0][1:]))


def _is_account_name(match: Match) -> bool:
    name = match["v"]
    if name.startswith(("self.", "this.", "args.", "config.", "request.")):
        return False
    if name.isalpha():
        return bool(match["named"]) and not flags(name) & COMMON and not is_remark(match, name)
    return not all(flags(part) & COMMON for part in name.split("-"))


def _is_login(match: Match) -> bool:
    """Not a role, a program or a variable, as in user=root and user=current_user."""
    parts = regex.findall(r"\p{Lu}?\p{Ll}+|\p{Lu}+", match["v"])
    return not all(len(part) < 4 or flags(part) & (COMMON | THING) for part in parts)


def _is_host(match: Match) -> bool:
    try:
        address = ipaddress.ip_address(match[0])
    except ValueError:
        return False
    if address.version == 6 and (len(match[0]) < 7 or not any(map(str.isdigit, match[0]))):
        return False
    everybodys = address.is_loopback or address.is_unspecified or match[0].startswith("255.")
    version = _VERSION.search(before(match).lower()) or _BROWSER.search(before(match, 240))
    return not everybodys and not version


RULES = (
    Rule(
        "EMAIL_ADDRESS",
        rf"(?<!{_LOCAL})(?:[a-z.]{{1,30}}')?{_LOCAL}++(?:@| @ )"
        rf"(?:{_LABEL}(?:\.|。(?=com|cn|net|org))){{1,8}}"
        r"[a-z]{2,24}",
        0.95,
        ("@",),
        _email_length,
    ),
    Rule(
        "EMAIL_ADDRESS",
        rf"(?<!{_LOCAL}){_LOCAL}++(?: dot {_LOCAL}{{1,30}}){{0,2}}"
        rf"(?: ?[\[(]at[\])] ?(?:{_LABEL}(?:\.| dot | ?[\[(]dot[\])] ?)){{1,4}}[a-z]{{2,6}}"
        rf"| at (?:{_LABEL} dot ){{1,3}}(?:com|org|net|edu|io|uk|cn|de))\b",
        0.9,
        (r"\[at\]|\(at\)|dot ",),
    ),
    Rule(
        "EMAIL_ADDRESS",
        rf"(?<!{_LOCAL})(?P<user>{_LOCAL}++) at (?:{_MAILBOXES})\.com\b",
        0.9,
        (r"\.com", rf" at (?:{_MAILBOXES})\."),
        lambda match: flags(match["user"]) & (COMMON | GIVEN) != COMMON,
    ),
    Rule(
        "HANDLE",
        r"(?<![a-z\d_@■])@[a-z\d_]{2,30}+(?:[.-][a-z\d_]{1,30}+){0,3}+(?![(]|/[a-z])",
        0.65,
        ("@",),
        _is_handle,
    ),
    # Chinese has no spaces, so only a handle that something ends can be told from its sentence.
    Rule("HANDLE", r"(?<![a-z\d_])@[\w-]{2,20}+(?=[ :@)])", 0.65, ("@",), _is_handle),
    Rule(
        "HANDLE",
        r"(?:\b(?:(?:twitter|x|instagram|facebook|weibo)\.com|linkedin\.com/in|t\.me"
        r"|reddit\.com/u(?:ser)?)"
        r"|(?<![\w/])/?u)/(?P<v>[a-z\d_][a-z\d_.-]{1,60}[a-z\d_])",
        0.65,
        ("/", r"\.com/|t\.me/|u/"),
    ),
    labelled(
        "HANDLE",
        USER_NAME,
        r"(?:[ -](?:id|handle|name))?号?"
        rf"(?:(?P<named>\"? ?[:=]|(?P<verb> {IS})(?= )|[是为])|(?<=\p{{Han}}|qq))"
        r"[ \"']{0,3}(?P<v>[a-z\d_][a-z\d_.#-]{2,38}[a-z\d_])(?![\w@]*@|[\p{Latin}\d:/(\[]|[._]\w)",
        0.56,
        check=_is_account_name,
    ),
    # With a further path it is a repository, which is code.
    Rule(
        "HANDLE",
        r"\bgit(?:hub|lab)\.com/(?P<v>[a-z\d][a-z\d-]{1,38}+)(?!/\w|[._]\w)",
        0.56,
        (r"git...\.com/",),
        _is_login,
    ),
    Rule(
        "HANDLE",
        r"\b(?:user|login)=(?P<v>[a-z][a-z\d_]{2,30}+)(?![@(\[]|[.-]\w)",
        0.56,
        ("=", "(?:user|login)="),
        _is_login,
    ),
    Rule(
        "IP_ADDRESS",
        r"(?<![a-z\d]|\d\.)\d{1,3}(?:\.\d{1,3}){3}(?![a-z\d]|\.\d)",
        0.8,
        (r"\d\.\d+\.\d",),
        _is_host,
    ),
    Rule(
        "IP_ADDRESS",
        r"(?<![a-z\d]|::|\b[\da-f]{1,4}:)(?:[\da-f]{0,4}:){2,7}"
        r"(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{1,4}|(?<=::))\b",
        0.8,
        (DIGIT, r":[\da-f]{0,4}:"),
        _is_host,
    ),
    Rule(
        "MAC_ADDRESS",
        r"\b(?<![\da-f]{2}-)(?:[\da-f]{2}([:-])(?:[\da-f]{2}\1){4}[\da-f]{2}(?!\1[\da-f])"
        r"|(?=[\d.]{0,13}[a-f])[\da-f]{4}\.[\da-f]{4}\.[\da-f]{4})\b",
        0.8,
        (r"[:-][\da-f]{2}[:-]|\.[\da-f]{4}\.",),
    ),
    Rule(
        "MAC_ADDRESS",
        r"\bmac(?:[ _]?addr(?:ess)?|地址)?(?: is|[是为])?[ \"':=]{0,4}(?P<v>[\da-f]{12})\b",
        0.8,
        (DIGIT, "mac"),
    ),
)
