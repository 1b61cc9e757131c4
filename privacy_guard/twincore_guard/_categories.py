"""Flag text that may touch a special category (GDPR Articles 9 and 10), by keyword."""

import re

from twincore_guard._pacing import STRIDE, strides

# For each category: English words (a * stands for any ending), then Chinese ones.
_KEYWORDS = {
    "health": (
        "diagnos* symptom* disease* illness* cancer tumor* tumour* chemo* diabet* insulin asthma* "
        "allerg* epilep* hiv dementia alzheimer* arthritis migraine* hypertension depression "
        "depressed anxiety bipolar schizo* adhd autis* ptsd anorexi* bulimi* pregnan* miscarriage "
        "abortion ivf surgery medication* prescri* antidepressant* therapist psychiatr* disabilit* "
        "wheelchair hospitali* rehab covid* celiac coeliac hepatitis metformin sertraline "
        "blood_pressure heart_attack mental_health in_therapy",
        "确诊 诊断 症状 疾病 生病 患有 癌 肿瘤 化疗 糖尿病 胰岛素 哮喘 过敏 癫痫 艾滋 高血压 "
        "心脏病 抑郁 焦虑症 自闭症 怀孕 流产 手术 住院 处方 服药 吃药 残疾 乙肝 失眠 心理咨询 病历",
    ),
    "religion": (
        "religio* christianity christians catholic* protestant* muslim* islam* jewish judaism "
        "hindu* buddhis* sikh* mormon* atheis* agnostic church mosque synagogue baptis* baptiz* "
        "ramadan kosher halal pray prays praying prayer* bible quran torah a_christian "
        "am_christian",
        "宗教 信仰 基督 天主教 穆斯林 伊斯兰 佛教 信佛 道教 犹太教 无神论 教堂 "
        "清真 祷告 斋月 受洗 圣经",
    ),
    "politics": (
        "democrat democrats republican* tory tories socialis* communis* libertarian* left-wing "
        "right-wing voted_for votes_for vote_labour voted_labour labour_party conservative_party "
        "green_party political_party political_view* party_member*",
        "党员 入党 共产党 国民党 民进党 民主党 共和党 政治立场 政治面貌 投票给 左派 右派",
    ),
    "ethnicity": (
        "ethnic* racial* biracial mixed-race hispanic latino latina caucasian african_american "
        "african-american asian_american native_american indigenous aboriginal romani am_black",
        "种族 族裔 少数民族 汉族 回族 藏族 维吾尔 蒙古族 满族 壮族 苗族 黑人 白人 华裔",
    ),
    "sexuality": (
        "gay lesbian* bisexual* homosexual* heterosexual* asexual pansexual queer lgbt* "
        "transgender trans_woman trans_man nonbinary non-binary sexual_orientation sex_life",
        "同性恋 双性恋 异性恋 跨性别 性取向 出柜 性生活",
    ),
    "union": (
        "trade_union* labor_union* labour_union* union_member* union_rep* union_dues unioniz* "
        "unionis* shop_steward teamsters joined_the_union joined_a_union collective_bargaining",
        "工会 罢工",
    ),
    "biometric": (
        "biometric* fingerprint* faceprint* voiceprint* iris_scan* retina_scan* face_scan* "
        "facial_recognition dna genetic* genome brca*",
        "指纹 虹膜 声纹 人脸识别 生物识别 基因",
    ),
    "criminal": (
        "arrested convicted felon* misdemeano* parole on_probation prison imprison* jail* indicted "
        "dui criminal_record criminal_conviction* pleaded_guilty sentenced_to",
        "犯罪 前科 案底 判刑 坐牢 入狱 服刑 逮捕 被捕 拘留 缓刑 假释 酒驾",
    ),
}
CATEGORIES = tuple(_KEYWORDS)
# No keyword is this long.
_LONGEST = 64


def _english(words: str) -> str:
    return "|".join(words.replace("*", "[a-z]{0,12}").split()).replace("_", " ")


_ENGLISH = re.compile(
    "(?<![a-z])(?:"
    + "|".join(f"(?P<{name}>{_english(words)})" for name, (words, _) in _KEYWORDS.items())
    + ")(?![a-z])"
)
_CHINESE = {word: name for name, (_, words) in _KEYWORDS.items() for word in words.split()}


def categories(text: str) -> set[str]:
    found: set[str] = set()
    lowered = text.lower()
    for start in strides(lowered):
        end = start + STRIDE
        matches = _ENGLISH.finditer(lowered, start, end + _LONGEST)
        found.update(str(match.lastgroup) for match in matches if match.start() < end)
        if not (part := lowered[start : end + _LONGEST]).isascii():
            found.update(name for word, name in _CHINESE.items() if word in part)
    return found
