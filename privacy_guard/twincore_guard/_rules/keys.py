"""Keys and tokens that their shape gives away."""

from itertools import pairwise

from twincore_guard._rules.context import DIGIT
from twincore_guard._rules.rule import Match, Rule

_ISSUED_KEYS = (
    r"(?:sk|pk|rk)[-_](?=[\w-]{0,60}\d|[\w-]{30})[\w-]{16,}+|gh[pousr]_\w{20,}+|github_pat_\w{20,}+"
    r"|glpat-[\w-]{16,}+|xox[abeprs]-[\w-]{10,}+|(?:AKIA|ASIA|LTAI)[A-Z\d][A-Za-z\d]{11,}+"
    r"|AIza[\w-]{30,}+|ya29\.[\w-]{20,}+|(?:hf|npm|whsec|shpat|gsk)_[A-Za-z\d]{24,}+|pypi-"
    r"[\w-]{40,}+"
    r"|SG\.[\w-]{16,}+\.[\w-]{16,}+|eyJ[\w-]{8,}+\.[\w-]{4,}+\.[\w-]*+"
)
_PREFIXES = (
    r"sk[-_]|pk[-_]|rk[-_]|gh[pousr]_|github_pat|glpat|xox|akia|asia|ltai|aiza|ya29|hf_|npm_|whsec"
    r"|shpat|gsk_|pypi-|sg\.|eyj"
)


def _looks_random(match: Match) -> bool:
    """Keys change between capitals, small letters and digits far more often than words do."""
    kinds = [character.isupper() + 2 * character.isdigit() for character in match[0]]
    changes = sum(left != right for left, right in pairwise(kinds))
    capitals, smalls = kinds.count(1), sum(map(str.islower, match[0]))
    return 2 in kinds and min(capitals, smalls) > len(kinds) / 5 and changes > len(kinds) * 0.45


RULES = (
    Rule(
        "SECRET",
        r"(?:[?&](?:key|sig|signature|auth|x-amz-signature)|session_?id|sessid|\bsid)="
        r"(?P<v>(?=[a-z%_.+/-]{0,40}\d)[a-z\d%_.+/-]{16,}+={0,2})(?<!-[\da-f]{4}-[\da-f]{12})",
        0.96,
        ("=", "key=|sig|auth=|id="),
    ),
    Rule(
        "SECRET",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks|/bot/v2/hook)/"
        r"(?P<v>[a-z\d_/-]{20,}+)",
        1.0,
        ("hook",),
    ),
    Rule("SECRET", rf"(?<![a-z\d_-])(?a-i:{_ISSUED_KEYS})", 1.0, (_PREFIXES,), anchored=True),
    Rule(
        "SECRET",
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----)[^\"])*+-----END [A-Z ]{1,50}-----|(?:\s{0,4}[a-z\d+/=]{16,}+)*+)",
        1.0,
        ("private key",),
    ),
    Rule(
        "SECRET",
        r"(?<![a-z\d_+/.-])[a-z\d_+/-]{32,200}+={0,2}(?![a-z\d_+/-])",
        0.5,
        (DIGIT, r"[a-z0-9_+/-](?<![a-z0-9_+/-].)[a-z0-9_+/-]{31}"),
        _looks_random,
    ),
)
