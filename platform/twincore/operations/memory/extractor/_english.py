"""Explicit statements in English."""

import re

from twincore.operations.memory.extractor._grammar import Grammar, Pattern
from twincore_guard import tokens


def _any(words: str) -> str:
    return f"(?:{'|'.join(word.replace('_', ' ') for word in words.split())})"


def _compile(wording: str) -> re.Pattern[str]:
    return re.compile(wording, re.IGNORECASE)


_TOKEN = tokens.NUMBERED.pattern
_PERSON, _BIRTH_DATE, _PHONE_NUMBER, _EMAIL_ADDRESS = map(
    tokens.pattern, ("PERSON", "BIRTH_DATE", "PHONE_NUMBER", "EMAIL_ADDRESS")
)
_MONTH = _any(
    "january february march april may june july august september october november december"
)
_NOT_A_NAME = _any(f"i i'm monday tuesday wednesday thursday friday saturday sunday {_MONTH}")
_CAPITAL = rf"(?!{_NOT_A_NAME}\b)(?:(?-i:[A-ZÀ-Þ])[\w&'.-]*(?<![.'])|St\.|{_TOKEN})"
_PROPER = rf"(?:the )?{_CAPITAL}(?: (?:(?:of|de|da|upon|&) )?{_CAPITAL}){{0,4}}"
_PLACE = rf"(?:{_PROPER}|(?:(?:new|san|los|las|hong) )?[a-z]+)"
_THING = rf"(?:[\w'-]+|{_TOKEN})(?: (?:[\w'-]+|{_TOKEN})){{0,3}}?"
_THINGS = rf"{_THING}(?: (?:and|or) {_THING})?"
_AM = r"(?:'m|am|m)(?: (?:now|currently|still|also|actually))?"
_HAVE = r"(?:(?:'ve|have)(?: (?:just|recently|now|finally))? )?"
_RECENTLY = _any(
    "now these_days currently at_the_moment right_now too as_well today yesterday recently "
    "last_week last_month last_weekend this_week this_month this_year for_work though btw"
)
_MORE = rf"(?: {_RECENTLY})*(?: (?:with|near|since|as|for) [^,]{{1,60}})?"
_MUCH = r"(?: (?:too|a lot|so much|very much|as well|though))?"
_JOB = _any(
    "teacher nurse doctor engineer developer programmer designer lawyer accountant student "
    "manager analyst scientist researcher professor chef dentist pharmacist architect journalist "
    "electrician plumber mechanic pilot consultant therapist librarian firefighter carpenter "
    "paramedic surgeon veterinarian translator waiter waitress cashier farmer photographer"
)
_FIELD = _any(
    "software data senior junior product project graphic web civil mechanical electrical school "
    "high_school primary_school registered freelance college university phd graduate backend "
    "frontend marketing sales research financial math maths english science medical"
)
_PET = _any("dog cat puppy kitten rabbit hamster parrot turtle tortoise snake horse guinea_pig")
_DIET = _any("vegetarian vegan pescatarian pescetarian")
_FAVORITES = _any("color colour food dish drink book movie film band song sport game animal season")


def _patterns(*rows: tuple[str, str], ends: bool = False) -> list[Pattern]:
    ending = rf"[\s.!。！]*(?:[^\w\s{tokens.OPEN}\"?]{{1,8}}\s*)?"
    return [Pattern(relation, _compile(wording + ending), ends) for relation, wording in rows]


_NO_MORE = r"(?:no longer|(?:don't|do not)(?=.* any ?more))"
_ENDED = _patterns(
    ("lives_in", rf"{_NO_MORE} live in (?P<v>{_PLACE})(?: any ?more)?"),
    ("works_at", rf"{_NO_MORE} work (?:at|for) (?P<v>{_PROPER})(?: any ?more)?"),
    ("works_at", rf"{_HAVE}quit my job at (?P<v>{_PROPER}){_MORE}"),
    ("likes", rf"{_NO_MORE} (?:like|love|enjoy) (?P<v>{_THING})(?: any ?more)?"),
    ("diet", rf"{_AM} (?:no longer|not(?=.* any ?more)) (?:a )?(?P<v>{_DIET})(?: any ?more)?"),
    ("allergic_to", rf"{_AM} no longer allergic to (?P<v>{_THING})"),
    ends=True,
)
_PREDICATES = _patterns(
    ("lives_in", rf"(?:live|reside|{_AM} (?:living|based)) in (?P<v>{_PLACE}){_MORE}"),
    (
        "lives_in",
        rf"{_HAVE}(?:moved|relocated)(?: back)?(?: from {_PROPER})? to (?P<v>{_PLACE})"
        rf"(?: from {_PROPER})?(?: {_RECENTLY}| in {_MONTH})*(?: with [^,]{{1,60}})?",
    ),
    ("comes_from", rf"(?:{_AM}(?: originally)?|come) from (?P<v>{_PROPER})(?: originally)?"),
    ("works_at", rf"(?:work|{_AM} working) (?:at|for) (?P<v>{_PROPER}){_MORE}"),
    (
        "works_at",
        rf"{_HAVE}(?:started (?:working|a new job)|got a (?:new )?job) at (?P<v>{_PROPER}){_MORE}",
    ),
    ("occupation", rf"work as an? (?P<v>{_THING})(?: (?:at|in|for) [^,]{{1,60}})?{_MORE}"),
    (
        "occupation",
        rf"{_AM} an? (?P<v>(?:{_FIELD} ){{0,2}}{_JOB})(?: (?:at|in) {_PROPER})?(?: {_RECENTLY})?",
    ),
    ("name", rf"{_AM} (?:called )?(?P<v>{_PERSON})"),
    ("age", rf"{_AM} (?P<v>\d{{1,2}}) years old(?: now)?"),
    ("diet", rf"(?:{_AM}|{_HAVE}(?:became|went|gone)) (?:a )?(?P<v>{_DIET}){_MORE}"),
    ("diet", rf"(?:a )?(?P<v>{_DIET})"),
    ("allergic_to", rf"{_AM} (?:\w+ly |very )?allergic to (?P<v>{_THINGS}){_MUCH}"),
    ("has_pet", rf"(?:have|own|'ve got) an? (?P<v>{_PET}(?: (?:named|called) {_PROPER})?){_MUCH}"),
    ("likes", rf"(?:like|love|enjoy|{_AM} a (?:big |huge )?fan of) (?P<v>{_THINGS}){_MUCH}"),
    ("dislikes", rf"(?:hate|dislike|(?:don't|do not) like|can't stand) (?P<v>{_THINGS}){_MUCH}"),
)
_IS = r"(?: is|'s)(?: now)?"
_CLAUSES = _patterns(
    ("name", rf"(?:my name{_IS}|(?:please |you can )?call me(?= {_PERSON})) (?P<v>{_PROPER})"),
    ("birthday", rf"my (?:birthday|date of birth){_IS}(?: on)? (?P<v>{_BIRTH_DATE})"),
    ("phone", rf"my (?:new )?(?:phone|mobile|(?:\w+ )?number){_IS} (?P<v>{_PHONE_NUMBER})"),
    ("email", rf"my (?:new )?e-?mail(?: address)?{_IS} (?P<v>{_EMAIL_ADDRESS})"),
    ("favorite_", rf"my favou?rite (?P<t>{_FAVORITES}){_IS} (?P<v>{_THINGS})"),
)
_FILLER = _any(
    "and but so also well oh yes yeah yep hi hello hey btw fyi actually now anyway personally "
    "by_the_way currently these_days recently last_week last_month plus"
)
_ADVERB = _any("really also just now currently still actually absolutely recently finally totally")
# Words that point at something outside the clause, or that begin a clause of their own.
_POINTERS = _any(
    "it its it's this that that's these those them they you your yours u ur him her his their "
    "the how what when where why who which i me myself we us our one ones all both some any such "
    "here there to being having not no so too is are was anymore more most much everything "
    "anything nothing something everyone every each other same about if because lol today"
)
_SYNONYMS = {"colour": "color", "film": "movie", "dish": "food"}

GRAMMAR = Grammar(
    cue=_compile(
        r"\b(?:i ?'?a?m|liv|resid|moved|relocated|come|work|job|became|went|gone|have|own|got|like"
        r"|love|enjoy|hate|dislike|stand|my|call)"
    ),
    unreal=_compile(
        r"\b(?:if|unless|suppose|supposing|imagine|assume|hypothetical\w*|wish|dream\w*"
        r"|example|story|lie|lied|not true|not really)\b"
    ),
    joint=_compile(
        r"\s*[,;:，—–]\s*|\s+-\s+|\s+(?=(?:but|so|because)\s(?!much))"
        r"|\s+(?=and\s+(?:i|my|am|now|also|live|work|have|like|love|hate|enjoy|moved)\b)"
    ),
    framing=_compile(
        r"\b(?:sa(?:y|ys|id|ying)|t(?:old|ells?)|wr(?:ote|ites?)|think|thinks|thought|claims?"
        r"|reads?|asked|replied|when|whenever|once|ago|back|maybe|perhaps|sometimes|in \d{4})\b"
    ),
    asking=_compile(r"[?？]"),
    opening=_compile(
        rf"\s*(?:(?:{_FILLER}|because)\s+)*(?P<i>i(?:\s+|(?='|m\s)))?(?:{_ADVERB}\s+)*"
    ),
    predicates=[*_ENDED, *_PREDICATES],
    clauses=_CLAUSES,
    vague=_compile(rf"(?<![\w'-])(?!the (?-i:[A-Z])|(?-i:US)\b){_POINTERS}(?![\w'-])"),
    favorites={word: _SYNONYMS.get(word, word) for word in re.findall(r"\w+", _FAVORITES)},
)
