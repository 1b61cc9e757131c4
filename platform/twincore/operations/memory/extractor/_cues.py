"""Which passages are worth the encoder's time."""

import re

from twincore_guard import tokens

_FIRST_PERSON = (
    r"i|im|ive|my|me|mine|we|weve|our|ich|wir|mein\w*|mi[cr]h?|bin|hab|habe|je|j|jai|jsuis|mon|ma"
    r"|moi|on a|on est|mi|soy|estoy|estamos|nos|ya"
)
# The beginnings of words.
_TOPICS = (
    r"mov|reloc|liv|based|settl|home|resid|rent|local\b|town|city\b|born|grew|originally"
    r"|work|job|gig|employ|shift|contract|career|quit|left|leaving|laid|layoff|fired"
    r"|let go|redundan|retir|resign"
    r"|join|hired|start|promot|qualified|graduat|(?:first|last) (?:day|week)|years (?:at|in|with)"
    r"|allerg|intoleran|epipen|reaction|veg|pesc|keto|paleo|diet|meat|turned|age\b|died|passed away"
    r"|lov|hat(?:e|ing)|fan\b|fav|into\b|enjoy|obsess|addict|hooked|keen|can'?t (?:stand|face|bear)"
    r"|gone off|went off|gave up|sick of|bored|done with|prefer"
    r"|e-?mail|text|sms|whatsapp|call|phone|number|address"
    r"|wohn|leb|\w*gezogen|umzug|zuhause|heimat|arbeit|stelle|gekünd|bei\b|per\b"
    r"|\w*habit|\w+m[ée]nag|install|travaill|boss|chez|embauch|par\b"
    r"|viv|mud|trabaj|curro|dej|empe[cz]|renunci|prefi|tengo|por\b"
)
_CHANGES = (
    r"any ?(?:more|longer)|no longer|no more|now|here|these days|for good|after all|turns out|also"
    r"|officially|switch\w*|swapped|traded|ditched|(?:good)?bye|is over"
    r"|back (?:in|to)|still (?:at|in)"
    r"|jetzt|nicht mehr|vorbei|maintenant|désormais|fini|ahora|adiós"
)
_CHINESE = (
    r"[我住搬迁职班岁敏素荤养喜爱厌迷腻戒瘾辞裁猫狗]|本人|工作|跳槽|老家|新家|家在|离不开|坐标|定居|常驻|安顿|落[脚户]"
    r"|人在|不在|现在|以前|离开|退休|失业|报到|东家|[转改]行|不[干做当吃是]|[干做待]了.{1,3}年|生活"
    r"|联系|微信|短信|邮[件箱]|电话|号码|地址|受不了"
)
_MAY_STATE = re.compile(
    rf"{tokens.NUMBERED.pattern}|\b(?:(?:{_FIRST_PERSON}|{_CHANGES})\b|{_TOPICS})|{_CHINESE}",
    re.IGNORECASE,
)
_ONLY_ASKS = re.compile(
    rf"\s*(?:what|where|when|which|who|why|how)\b[^.,;:!?\n{tokens.OPEN}-]*\?\s*", re.IGNORECASE
)


def may_state(passage: str) -> bool:
    """It has a token, a first person, a topic or a word of change, and is no plain question."""
    return _MAY_STATE.search(passage) is not None and not _ONLY_ASKS.fullmatch(passage)
