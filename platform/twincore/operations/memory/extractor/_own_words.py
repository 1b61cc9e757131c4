"""Which parts of a message are the speaker's own words, and not pasted, quoted or made up."""

import re

from twincore_guard import tokens

_PERSON = tokens.pattern("PERSON")
_I = r"(?:\b(?:i|im|my|we|ich|mein\w*|je|j|mon|ma|yo|mi|me|vivo|soy|trabajo)\b|我)"
# A few words in quotes may be a value, as in: I work at "Acme".
_SPEECH = r"(?=[^{0}]*?(?:{1}|[,，.。!\n]))[^{0}]*(?:{0}|\Z)"
_QUOTES = "|".join(
    opening + _SPEECH.format(closing, _I) for opening, closing in ("“”", "「」", "『』", "«»", "„“")
)
_STAMP = r"(?:\[[^\]\n]{3,30}\]|\d[\d/.:, -]{3,20}(?:[ap]m)?(?: -)?)"
_SPEAKER = rf"{_PERSON}|assistant|ai|bot|agent|support|customer|client|him|her|them|助手|客服|客户"
_QUOTED = re.compile(
    rf"```.*?(?:```|\Z)|\"\"\".*?(?:\"\"\"|\Z)|{_QUOTES}"
    rf'|"(?:(?P<value>(?:(?!{_I})[^",，。\n]){{1,30}}")|[^"]*(?:"|\Z))'
    rf"|^[ \t]*(?:>|{_STAMP} ?[^\n:：]{{1,30}}[:：](?!\d)|(?:{_SPEAKER}) ?[:：])[^\n]*"
    rf"|(?<!\w)['‘](?={_I}).*?(?:['’](?!\w)|\Z)",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_WORK_ON = (
    r"summari[sz]e|summary|tl;?dr|translat\w+|proofread|rewrite|rephrase|reword|polish|shorten"
    r"|(?:fix|check|correct) (?:the |my )?(?:grammar|spelling)|pasted?|pasting|forward(?:ed|ing)"
    r"|(?:write|draft|make up)[^\n:]{0,30} (?:story|poem|monologue|dialogue|example)"
    r"|sample|sentence|for example|quote|how do (?:you|i) say"
    r"|fwd|(?:reply|respond) to|übersetz\w+|zusammen\w*|tradui\w+|résume\w*|traduce|resume est\w+"
)
_WRITING = (
    r"e-?mail|mail|message|msg|text|letter|note|review|post|tweet|bio|cv|resume|story|essay|chat"
    r"|log|transcript|article|paragraph|listing|ad|ticket|thread|dm|poem|lyrics|profile|draft|reply"
    r"|nachricht|brief|courriel|lettre|mensaje|correo|carta"
)
_REPORTS = (
    r"wrote|writes|sa(?:id|ys)|sent(?: me)?|texted|replied|reads|posted|received|forwarded"
    r"|schr(?:ieb|eibt)|geschrieben|geschickt|écrit|envoyé|reçu|escribió|dice|envió|mandó|recibí"
)
_SENDER = (
    r"seller|buyer|courier|driver|landlord|agent|recruiter|support|shop|bank|client|customer|boss"
    rf"|colleague|friend|{_PERSON}"
)
_SENDER_ZH = "快递员|[商卖买]家|客服|房东|中介|对方|骑手|司机|老板|同事|朋友"
# What follows one of these is someone else's, or is text to work on.
_LEAD_IN = re.compile(
    rf"(?:\b(?:{_WORK_ON})\b|总结|翻译[成一这下]|润色|转发|概括|摘要|帮我(?:看看|回复|改改))"
    r"[^\n:：]{0,80}(?:[:：]|\n)"
    rf"|(?<!\bI )(?<!\bI've )(?<!\bshould have )(?<!\byou )"
    rf"\b(?:{_REPORTS})\b[^\n:：.<]{{0,30}}[:：]"
    rf"|\b(?:(?:this|these|following|her|his|their|diese\w*|cet?|cette|est[ea]) (?:\w+ )?"
    rf"(?:{_WRITING})|(?:{_WRITING}|this) (?:from|I got|I received|below|von|de m\w+))\b"
    rf"[^\n:：]{{0,60}}(?:[:：](?!\s*{tokens.ANY.pattern}\W*\Z)|\n\s*\n)"
    r"|(?:发来|发给我|发的|写道|写的|收到|原文|如下|这[封段篇条]|聊天记录|(?<![我你您话])(?<!忘了)(?<!顺便)说(?!一|个|错|明|下))[^\n:：]{0,20}"
    rf"(?:[:：](?!\s*{tokens.ANY.pattern}\W*\Z)|\n)"
    rf"|\b(?:this|{_WRITING})(?: is| came)? from (?:the |my |an? )?(?:{_SENDER})\s*[-–—:]"
    rf"|\b(?:fix|edit|improve|tidy up|review|{_WORK_ON}) this (?:\w+ )?(?:{_WRITING})[?.](?=\s)"
    rf"|(?:{_SENDER_ZH})(?:给我|刚才?)?(?:发[我来的]|的?(?:短信|留言|消息|邮件)|回复|说)"
    r"[^\n:：，。 ]{0,4}[:： ]"
    r"|^[ \t]*(?:-{2,} ?(?:original|forwarded)|begin forwarded"
    r"|(?:from|von|de|发件人) ?[:：](?=[^\n]*\n\s*\w+ ?[:：]))"
    rf"|^(?=(?:dear|hi|hello|hey) {_PERSON},?[ \t]*\n)",
    re.IGNORECASE | re.MULTILINE,
)
# A paragraph in which the speaker takes over again.
_RESUMES = re.compile(
    r"\n\s*\n(?=\W*(?:btw|by the way|anyway|unrelated|separately|for (?:context|the record)"
    r"|as for me|oh and|fyi|对了|顺便|另外我))",
    re.IGNORECASE,
)
# These put a whole message in doubt, wherever they stand.
_MAKE_BELIEVE = re.compile(
    r"\b(?:(?:just|only|i'?m) (?:kidding|joking)|jk|pretend (?:that|to|i|you)|role-?play"
    r"|in character|(?:translate|proofread|rewrite) (?:this|that|it|the following)\b"
    r"(?![^\n]*[:：\n]))\b|开玩笑|骗你|扮演|造句",
    re.IGNORECASE,
)


def own_words(text: str) -> str:
    """The text with everything else blanked out, so that every offset is kept."""
    own = _QUOTED.sub(lambda quote: quote[0] if quote["value"] else "\0" * len(quote[0]), text)
    if _MAKE_BELIEVE.search(own):
        return ""
    at = 0
    while lead := _LEAD_IN.search(own, at):
        pasted = len(own) - len(own[lead.end() :].lstrip())
        resumed = _RESUMES.search(own, pasted)
        at = resumed.end() if resumed else len(own)
        own = own[: lead.end()] + "\0" * (at - lead.end()) + own[at:]
        if not resumed:
            break
    return own
