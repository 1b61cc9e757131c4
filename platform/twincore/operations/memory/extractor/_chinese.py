"""Explicit statements in Chinese."""

import re

from twincore.operations.memory.extractor._grammar import Grammar, Pattern
from twincore_guard import tokens

_TOKEN = tokens.NUMBERED.pattern
_PERSON, _BIRTH_DATE, _PHONE_NUMBER, _EMAIL_ADDRESS = map(
    tokens.pattern, ("PERSON", "BIRTH_DATE", "PHONE_NUMBER", "EMAIL_ADDRESS")
)
_UNIT = rf"(?:[\u4e00-\u9fffA-Za-z0-9]|{_TOKEN})"
_PLACE = rf"(?P<v>(?:(?![的了在和跟]){_UNIT}){{2,10}}?|{_TOKEN})"
_EMPLOYER = rf"(?P<v>(?:(?![的了在]){_UNIT}){{2,16}}?|{_TOKEN})"
_THING = rf"(?P<v>(?:(?![的了得]){_UNIT}|、){{1,12}}?)"
_VERY = "(?:很|非常|特别|超级?|挺|比较|真的?|最|蛮|十分)*"
_JOB = (
    "老师|教师|医生|护士|工程师|程序员|设计师|律师|会计师?|学生|研究生|经理|厨师|记者|司机|警察"
    "|教授|公务员|摄影师|翻译|药剂师|建筑师|分析师|研究员"
)
_FIELD = "软件|硬件|产品|项目|数据|前端|后端|平面|小学|中学|高中|大学?|英语|数学|语文|儿科|外科"
_FAVORITES = {
    "颜色": "color",
    "食物": "food",
    "菜": "food",
    "饮料": "drink",
    "书": "book",
    "电影": "movie",
    "乐队": "band",
    "歌": "song",
    "运动": "sport",
    "游戏": "game",
    "动物": "animal",
    "季节": "season",
}


def _patterns(*rows: tuple[str, str], ends: bool = False) -> list[Pattern]:
    ending = r"[了啦呀啊哦]?[\s.!。！~～]*"
    return [Pattern(relation, re.compile(wording + ending), ends) for relation, wording in rows]


_ENDED = _patterns(
    ("lives_in", rf"(?:不再?住在|搬离了?){_PLACE}"),
    ("lives_in", rf"不在{_PLACE}住了"),
    ("works_at", rf"不再?在{_EMPLOYER}(?:工作|上班)了"),
    ("works_at", rf"从{_EMPLOYER}(?:离职|辞职)了"),
    ("likes", rf"不再喜欢{_THING}"),
    ("likes", rf"不喜欢{_THING}了"),
    ends=True,
)
_PREDICATES = _patterns(
    ("lives_in", rf"(?:家?住在|居住在|定居在|生活在) ?{_PLACE} ?"),
    ("lives_in", rf"在{_PLACE}(?:定居|居住)"),
    ("lives_in", rf"(?:从{_UNIT}{{2,10}}?)?搬家?[到去来回]了? ?{_PLACE} ?(?:[住来去]了)?"),
    ("comes_from", rf"(?:来自|的?(?:老家|家乡)[在是]){_PLACE}"),
    ("works_at", rf"(?:就职于|入职了) ?{_EMPLOYER}"),
    # "在北京工作" names a place, so an employer must look like one.
    (
        "works_at",
        rf"在 ?(?P<v>[A-Za-z][A-Za-z0-9]+|(?:(?![的一]){_UNIT}){{2,14}}"
        r"(?:公司|集团|银行|医院|大学|学校|研究所|科技)) ?(?:工作|上班)",
    ),
    ("occupation", rf"(?:是|的职业是)(?:一?[名个位])?(?P<v>(?:{_FIELD})?(?:{_JOB}))"),
    ("name", rf"(?:叫|是|的?名字[叫是]) ?(?P<v>{_PERSON})"),
    ("age", r"(?:今年)? ?(?P<v>\d{1,2}) ?岁"),
    ("diet", r"(?:是(?:一?[名个位])?(?=素食)|开始(?=吃))?(?P<v>吃素|素食主义者|素食者)"),
    ("allergic_to", rf"对{_THING}(?:严重|有点)?过敏"),
    ("has_pet", r"(?:养了|养着|有)一?[只条](?P<v>小?(?:猫|狗|兔子|仓鼠|鹦鹉|乌龟))"),
    ("favorite_", rf"最喜欢的(?P<t>{'|'.join(_FAVORITES)})是{_THING}"),
    ("likes", rf"{_VERY}(?:喜欢|热爱|喜爱|爱(?=[吃喝看听玩])){_THING}"),
    ("likes", rf"的爱好是{_THING}"),
    ("dislikes", rf"{_VERY}(?:不太?喜欢|讨厌|不爱(?=[吃喝看听玩])){_THING}"),
    ("birthday", rf"的?生日是 ?(?P<v>{_BIRTH_DATE})"),
    ("phone", rf"的?新?(?:手机|电话)(?:号码?)?是 ?(?P<v>{_PHONE_NUMBER})"),
    ("email", rf"的?新?邮箱是 ?(?P<v>{_EMAIL_ADDRESS})"),
)
_ADVERB = (
    "(?:现在|目前|如今|最近|平时|已经|刚刚?|一直|其实|上个?(?:月|周|星期)|昨天|也|还|都|就"
    "|(?:今年)?[一二三四五六七八九十0-9]{1,2}月份?)"
)

GRAMMAR = Grammar(
    cue=re.compile("[住居搬来家职班作是叫岁素敏养有喜爱厌活]"),
    unreal=re.compile("如果|假如|假设|要是|假装|万一|梦[见到里]|例如|才怪"),
    joint=re.compile(r"\s*[,;:，；：]\s*"),
    framing=re.compile("说|告诉|写道|问|以为|以前|曾经|小时候|那时|当时|年前|的时候|也许|可能"),
    asking=re.compile(r"[?？]|[吗么呢吧][\s.!。！]*$"),
    opening=re.compile(
        rf"\s*(?:对了|另外|而且|不过|但是|因为|{_ADVERB})*(?P<i>(?:我|本人)(?!们))?{_ADVERB}*"
    ),
    predicates=[*_ENDED, *_PREDICATES],
    clauses=[],
    vague=re.compile(
        "[你您他她它我这那哪谁啥吗呢吧是不没很就都也还]|什么|怎么|自己|一[个些起下点种样家]|时候"
        "|大家|宿舍|酒店|医院里|附近|隔壁|楼[上下]|家里|[里边面中]$|^[吃喝看听玩]$"
        "|^[过着在和跟]|^上(?![海饶网])"
    ),
    favorites=_FAVORITES,
)
