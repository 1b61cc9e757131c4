"""From a run of tagged pieces to a value: whole words, and of the kind that its relation takes."""

import re

from twincore_guard import is_place, is_product, tokens

# Contact details count only where the guard found one.
_TYPED = {
    relation: re.compile(tokens.pattern(kind))
    for relation, kind in {
        "name": "PERSON",
        "phone": "PHONE_NUMBER",
        "email": "EMAIL_ADDRESS",
        "address": "STREET_ADDRESS",
        "birthday": "BIRTH_DATE",
    }.items()
}
_OTHER = (
    r"my (?:\w+ )?(?:brother|sister|m[uo]m|mother|dad|father|wife|husband|partner|son|daughter"
    r"|(?:girl|boy)?friend|boss|colleague|neighbou?r|landlord|aunt|uncle|cousin|assistant)"
)
# The last of these before a contact detail, in its sentence, says whose it is.
_OWNER = re.compile(rf"\b(?:(?P<other>{_OTHER}|his|hers?)|i|im|me|my|mine|we|our)\b", re.IGNORECASE)
_APPOSED = re.compile(rf"(?:,| is) {_OTHER}\b(?!'s \w+ (?:is|was))", re.IGNORECASE)
_AGE = re.compile(r"(?<![\d_])\d{1,3}(?!\d)")
_LETTER = re.compile(r"[0-9A-Za-zÀ-ɏ]")
_EDGE = " \t\n,.;:!?-–—\"'“”()，。；：！？、"
_LONGEST = 60
# These point at something outside the sentence.
_VAGUE = re.compile(
    r"(?:i|it|its|this|that|these|those|them|they|you|your|u|him|her|his|their|my|me|how|what|when"
    r"|here|there|so|too|to|and|or)(?: .*)?|I|an?|the|one|all|[你您他她它我这那哪].*|[的了]"
)
_FAVORITES = {
    "color": "colou?r|颜色",
    "food": "food|dish|meal|cuisine|食物|菜",
    "drink": "drink|饮料",
    "book": "book|novel|书",
    "movie": "movie|film|电影",
    "band": "band|乐队",
    "song": "song|歌",
    "sport": "sport|运动",
    "game": "game|游戏",
    "animal": "animal|动物",
    "season": "season|季节",
}
_FAVORITE_OF = re.compile(
    r"(?:\bfav\w* |最(?:喜欢|爱)的)(?:{})".format(
        "|".join(f"(?P<{name}>{words})" for name, words in _FAVORITES.items())
    ),
    re.IGNORECASE,
)


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    while 0 < start < end and _LETTER.match(text[start]) and _LETTER.match(text[start - 1]):
        start -= 1
    while end < len(text) and _LETTER.match(text[end - 1]) and _LETTER.match(text[end]):
        end += 1
    words = text[start:end]
    # The encoder often makes one piece of 在 or 了 and the character beside it.
    start += len(words) > 2 and words[0] in "在了"
    words = text[start:end]
    return end - len(words.lstrip(_EDGE)), start + len(words.rstrip(_EDGE))


def cut(text: str, relation: str, start: int, end: int) -> tuple[int, int] | None:
    """Where the value lies within a tagged range, if it is one that the relation can take."""
    if pattern := _AGE if relation == "age" else _TYPED.get(relation):
        found = pattern.search(text, start, end)
        return found.span() if found else None
    value = text[start:end]
    if not 0 < len(value) <= _LONGEST or "\n" in value or tokens.BARE.search(value):
        return None
    if any(typed.search(value) for name, typed in _TYPED.items() if name != "name"):
        return None
    if _VAGUE.fullmatch(value):
        return None
    # People also move to Python.
    if relation in ("lives_in", "comes_from") and is_product(value) and not is_place(value):
        return None
    return start, end


def is_anothers(text: str, relation: str, start: int, end: int) -> bool:
    """As in "<PERSON_1>, my brother, is on <PHONE_NUMBER_1>"."""
    if relation == "name":
        return not text[:start].strip() and _APPOSED.match(text, end) is not None
    owners = list(_OWNER.finditer(re.split(r"[.!?\n]", text[:start])[-1]))
    return relation in _TYPED and bool(owners and owners[-1]["other"])


def is_typed(relation: str) -> bool:
    return relation in _TYPED


def favorite(text: str, start: int) -> str:
    """The relation of a favourite that begins at `start`. One of an unlisted kind is a liking."""
    kinds = [found.lastgroup for found in _FAVORITE_OF.finditer(text, max(0, start - 40), start)]
    return f"favorite_{kinds[-1]}" if kinds else "likes"
