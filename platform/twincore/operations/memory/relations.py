"""The relations that the service knows. Callers may use any others."""

import re

# Those that hold one value at a time, with the words by which a question asks about each.
_SINGLE = {
    "name": r"\bnames?\b|\bcall(?:ed)?\b|名字|姓名|叫|称呼",
    "lives_in": r"\b(?:liv(?:e|es|ing)|resid\w+|based|city|town|home|address|locat\w+|where)\b"
    r"|住|城市|地址|搬|哪里|哪儿",
    "comes_from": r"\bfrom\b|\bhometown\b|来自|老家|家乡|哪里人",
    "works_at": r"\b(?:work\w*|job|employ\w+|company)\b|工作|上班|公司|单位",
    "occupation": r"\b(?:work\w*|job|occupation|profession|career|living)\b|工作|职业",
    "age": r"\b(?:old|age)\b|岁|年龄|多大",
    "birthday": r"\b(?:birthday|born)\b|生日|出生",
    "diet": r"\b(?:eats?|diet\w*|food|meat|vegan|vegetarian)\b|吃|饮食|素",
    "phone": r"\b(?:phone|mobile|number|call)\b|电话|手机",
    "email": r"\be-?mail\b|邮箱|邮件",
    "address": r"\b(?:address|ship\w*|deliver\w*|send|parcel|liv(?:e|es|ing))\b|地址|寄|送|住",
    "contact_preference": r"\b(?:contact|reach|notify|call|text|e-?mail)\b|联系|通知",
}
_MULTIPLE = {
    "likes": r"\b(?:likes?|loves?|enjoys?|hobb\w+|prefer\w*)\b|喜欢|爱好",
    "dislikes": r"\b(?:dislikes?|hates?|likes?)\b|喜欢|讨厌",
    "allergic_to": r"\ballerg|过敏",
    "has_pet": r"\bpets?\b|宠物|养",
}
# The guard judges a word by its sentence, and takes many a lone word for a name.
_SENTENCES = {
    "lives_in": ("I live in {}.", "我住在{}。"),
    "comes_from": ("I come from {}.", "我来自{}。"),
    "works_at": ("I work at {}.", "我在{}上班。"),
    "occupation": ("I work as a {}.", "我的职业是{}。"),
    "contact_preference": ("Please contact me by {}.", "请用{}联系我。"),
    "diet": ("My diet is {}.", "我平时吃{}。"),
    "likes": ("I like {}.", "我喜欢{}。"),
    "dislikes": ("I dislike {}.", "我不喜欢{}。"),
    "allergic_to": ("I am allergic to {}.", "我对{}过敏。"),
}
_HAN = re.compile("[\u3400-\u9fff]")
_CUES = {name: re.compile(cue) for name, cue in (_SINGLE | _MULTIPLE).items()}
KNOWN = tuple(_CUES)
CONTACT_DETAILS = ("address", "phone", "email")


def is_single(relation: str, *, extracted: bool = False) -> bool:
    # Programs have always been able to add several of these.
    if relation in ("address", "contact_preference"):
        return extracted
    return relation in _SINGLE or relation.startswith("favorite_")


def is_asked_about(relation: str, query: str) -> bool:
    """`query` is in lower case."""
    if cue := _CUES.get(relation):
        return cue.search(query) is not None
    return any(word[:5] in query for word in re.findall(r"[a-z]{3,}", relation))


def sentence_around(relation: str, value: str) -> tuple[str, str]:
    """The words before and after the value when it is said in full, or none."""
    forms = _SENTENCES.get(relation)
    before, _, after = forms[bool(_HAN.search(value))].partition("{}") if forms else ("", "", "")
    return before, after
