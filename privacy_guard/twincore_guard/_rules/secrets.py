"""Passwords, PINs and keys that a label names."""

import regex

from twincore_guard import tokens
from twincore_guard._lexicon import COMMON, flags
from twincore_guard._rules.context import DIGIT, before
from twincore_guard._rules.remarks import is_code, is_placeholder, is_remark
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import (
    CHANGED_TO,
    IS,
    KEY,
    MAYBE_PASSWORD,
    MY,
    OF,
    PASSWORD,
    REMARK,
    STILL,
    WHICH,
)
from twincore_guard._rules.words import STOP, is_any

# As in password2, apiKeys and SECRET_KEY_BASE.
_ENDING = (
    r"(?:\d|(?<!token)s(?=[\"']? ?[:=] ?[\[\"'])"
    rf"|[_-]?(?:confirm(?:ation)?|again|base|value|old|new)|[ _-]{WHICH})?"
)
# The sign may stand in a subscript, in Markdown's bold, in a column, or before a list.
_SIGN = (
    r"[\"']?\]?\*{0,2} {0,24}(?:(?:: ?(?:str|string) ?)?(?P<sign>:=|=>|(?P<equals>=)(?!=))|"
    r"(?P<sign>:))"
    r"(?:\*\*(?= ))?(?: ?\[\s{0,12}(?=[\"']))? {0,24}"
)
_VERB = (
    rf"(?:,?(?: (?:{IS | STILL}|to|as|be|will|has|been|(?:set|changed|reset)(?= to| as)){STOP}"
    rf"(?!_)){{1,4}}"
    rf"(?: (?P<changed>{CHANGED_TO})(?= ))?| (?P<changed>{CHANGED_TO})(?= ))"
    r"(?: ?:)?|'s| -| ?(?:就?是|为|為|[改设換换]置?[成为]了?):?"
)
# As in "the password for the router is".
_WHOSE = rf"(?P<whose> {OF}[ '][^\s:=]{{0,39}}[^\s:=.,!?](?: [^\s:=.,!?]{{1,20}}){{0,2}}?)"
_LINK = (
    rf"{_ENDING}(?:{_WHOSE}??(?:{_SIGN}|(?P<verb>{_VERB}))(?!(?<= to) {MY} |//)|(?<=\p{{Han}})|"
    rf"(?= ))"
    r"[ \n]{0,3}"
)
_QUOTED = (
    r"(?P<quote>[\"'`「])(?P<v>(?:(?!(?P=quote))[^\n「」]){1,4096}+)[\"'`」]"
    r"|(?P<quote>[„«]) ?(?P<v>[^\n\"»]{1,200}?) ?[\"»]"
)
_CHARACTER = r"[^\s\"`\p{Han}。、■]"
# In quotes, or a run of anything but spaces and Chinese, up to a connection string's next setting.
_VALUE = (
    rf"(?:{_QUOTED}|(?P<v>(?:(?(equals)(?![;&,][a-z][a-z_. ]{{1,30}}=)){_CHARACTER}){{1,4096}}+"
    rf"(?:\"[a-z\d]{_CHARACTER}{{0,200}}+)?+))"
)
_IN_BRACES = regex.compile(r"(?<=; ?\w{3,8}=)\{[^}\n]{1,200}+\};")
_CHANGE = regex.compile(r"chang|set|updat|switch", regex.IGNORECASE)
_NAME_OF_A_KEY = regex.compile(r"(?:[a-z]+[_-]){1,4}(?:token|key|secret|here)", regex.IGNORECASE)
# Keys that look a thing up, and open nothing.
_PLAIN_KEY = r"(?:cache|idempotency|primary|foreign|public|partition|sort|row|object|dedupe?)[ _-]?"
# Tokens that hold a place in a list of results. A bare "page token" may open a social-media page.
_BOOKMARK = regex.compile(
    r"(?:(?:next|prev|previous)(?:[_-]?page)?|pagination|continuation)[_-]?\Z", regex.IGNORECASE
)
_SECRET_FIELD = regex.compile(
    rf"(?:{PASSWORD}|\bmdp|secret|(?:access|refresh|auth|api)[ _-]?token"
    rf"|(?!token|credential|authorization|jeton|令牌|account|app){KEY})s?{_ENDING}\Z",
    regex.IGNORECASE,
)


def is_secret_field(key: str) -> bool:
    """Whether a metadata key makes all of its value a secret, whatever that holds."""
    return _SECRET_FIELD.search(key, concurrent=False) is not None


def _bare(match: Match) -> str:
    """The value without the punctuation of the sentence around it."""
    if match["quote"]:
        return match["v"]
    value = match["v"]
    if match.string[max(match.start() - 1, 0)] in "?&":
        value = value.partition("&")[0]
    bare = value.rstrip(".,;:)}]'")
    closer = value[len(bare) : len(bare) + 1]
    opener = {")": "(", "]": "[", "}": "{"}.get(closer)
    return bare + closer if opener and opener in bare[1:] else bare


def _password_length(match: Match) -> int:
    value, label = _bare(match), match["label"]
    word = value.rstrip("!?")
    plain = all(part.isalpha() for part in regex.split(r"[-'/]", word.strip("(*")))
    # "pass" and "clave" are also everyday words, so they need more proof.
    variable = label.isupper() and match["sign"] == "="
    spelled = variable or not is_any(MAYBE_PASSWORD, label)
    sure = spelled and (match["sign"] or match["verb"]) and not match["changed"]
    if match["quote"] and sure:
        # In input("Password: "), the quote closes a prompt.
        prompt = regex.match(r"\)|, | [+%] ", value)
        template = value.startswith(("${", "{{", tokens.OPEN)) and is_placeholder(value)
        return len(value) if any(map(str.isalnum, value)) and not (prompt or template) else 0
    if len(word) < 3 or is_code(match, word) or (plain and is_remark(match, word)):
        return 0
    if label.lower() == "pwd" and value.startswith(("/", "~/")):  # the working directory
        return 0
    if match["equals"] and _IN_BRACES.match(match.string, match.start("v")):  # ODBC has a rule
        return 0
    if plain and match["verb"] == " to" and not _CHANGE.search(before(match, 60)):
        return 0
    if not sure:
        said = label.lower() != "pass" or match["sign"]
        made_up = regex.search(r"[\d!#$%&*+?@]|[^\W_]_[^\W_]", word.strip("(*"))
        other = regex.search(r"^\d+-\p{L}+$|://|^\w+=|^[\[-]", word)
        return len(value) if said and made_up and not other and len(word) >= 6 else 0
    common = flags(word) & COMMON
    describes = common and word.endswith(("ed", "ing", "ly", "ble")) and not match["sign"]
    # After a clause, "to" and a colon may belong to the clause.
    loose = match["whose"] and plain and (common or not is_any(IS, (match["verb"] or "").strip()))
    return 0 if describes or loose else len(value)


def _is_passphrase(match: Match) -> bool:
    """A few words with no grammar between them, unlike "is stored in the vault"."""
    first, *rest = words = match["v"].split()
    doubtful = rest if match["sign"] else words
    return first.lower() not in ("the", "a", "not", "must", "should") and not any(
        is_any(REMARK, word) or word.endswith(("ed", "ing", "ly")) or len(word) < 3
        for word in doubtful
    )


def _is_made_up(match: Match) -> bool:
    value = match["v"]
    return any(map(str.isdigit, value)) or not regex.fullmatch(r"[\w'/-]+", value)


def _distant_length(match: Match) -> int:
    """Far from its label, only letters mixed with digits are taken for a password."""
    value = _bare(match)
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    other = regex.search(r"://|^\d+-?[a-z]+$|\.[a-z]{2,4}$|^(?i:sha|argon|pbkdf|aes|base)", value)
    return len(value) if mixed and len(value) >= 6 and not other else 0


def _key_length(match: Match) -> int:
    value, start = _bare(match), match.start()
    if _BOOKMARK.search(match.string, max(start - 16, 0), start):
        return 0
    if len(value) < 8 or " " in value or "://" in value or is_any(REMARK, value):
        return 0
    if _NAME_OF_A_KEY.fullmatch(value) or is_code(match, value):
        return 0
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    assigned = match["sign"] and not match["whose"] and not flags(value) & COMMON
    return len(value) if mixed or assigned or (match["verb"] and len(value) >= 20) else 0


RULES = (
    labelled(
        "SECRET",
        PASSWORD | MAYBE_PASSWORD,
        f"(?<!palabras? clave){_LINK}{_VALUE}",
        0.97,
        check=_password_length,
    ),
    labelled(
        "SECRET",
        PASSWORD,
        rf"(?:(?:,| (?=(?:{OF}|i|we|you|s?he|they|that|which|que|qui|che|dat)\b))"
        rf"[^.!?\n■]{{1,50}}? {IS}:? |(?<=\p{{Han}})\p{{Han}}{{0,8}}[是为成]了?:? ?)"
        rf"(?:{_QUOTED}|(?P<v>{_CHARACTER}{{1,200}}+))",
        0.96,
        (DIGIT,),
        _distant_length,
    ),
    Rule(
        "SECRET",
        rf"(?<!{_PLAIN_KEY})(?:(?<![a-z])|(?-i:(?=K)))key(?:{_SIGN}| is )[ \"'`]{{0,2}}"
        r"(?P<v>(?=[a-z]{0,40}\d)(?=\d{0,40}[a-z])[a-z\d]{16,}+)",
        0.96,
        (DIGIT, "key"),
        anchored=True,
    ),
    Rule(
        "SECRET",
        r"password(?: is:?|(?P<sign> ?[:=])) ?(?P<v>[a-z]{2,12}(?: [a-z]{2,12}){2,5})(?=[.\n]|\Z)",
        0.97,
        ("password",),
        _is_passphrase,
    ),
    # The value comes first.
    Rule(
        "SECRET",
        r"(?<![!-~\p{Latin}])[\"'`]?(?P<v>[!#-&(-_a-~]{6,100}+)(?<![,.:;])[\"'`]?(?:"
        rf" (?:{IS}|as|als|comme|como|come) (?:{MY} (?:[a-z-]{{1,12}}[ -]){{0,2}}?|(?<!s |t ))"
        rf"{PASSWORD}(?! ?[a-z]{{5}})| ?就?是[我你他她]?们?的?(?:wifi|登录|新)?密码)",
        0.97,
        (PASSWORD.need,),
        _is_made_up,
    ),
    Rule(
        "SECRET",
        r"(?:pass ?phrase|(?:seed|recovery) phrase|mnemonic|助记词)(?: is:?|:|是) ?"
        r"(?P<v>(?!(?:not|too|an?|the|in|on)\b)[a-z]{2,12}(?: [a-z]{2,12}){2,23})\b",
        0.97,
        ("phrase|mnemonic|助记词",),
    ),
    labelled(
        "SECRET",
        KEY,
        rf"(?:[ _]id)?{_LINK}(?:(?:bearer|basic|token) )?{_VALUE}",
        0.96,
        check=_key_length,
    ),
    Rule(
        "SECRET",
        r"\b(?:log ?in|sign ?in|credentials|creds|zugangsdaten|identifiants|credenciales"
        r"|credenziali"
        r"|inloggegevens)(?: with| as| is| are| sind| sont| son| sono| zijn)?(?: ?:)? "
        r"[\w.@■-]{1,60} ?/ ?"
        r"(?P<v>(?=[^\s/]{0,60}\d)(?=[^\s/]{0,60}[a-z])[^\s/\"■]{6,100}+)(?!/)",
        0.96,
        (DIGIT, "/", "log ?in|sign ?in|cred|zugangsd|identifiants|inlogg"),
    ),
)
