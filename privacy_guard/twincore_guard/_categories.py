"""Flag text that may touch a special category (GDPR Articles 9 and 10), by keyword."""

import re
from functools import reduce
from operator import or_

from twincore_guard._pacing import STRIDE, strides
from twincore_guard._rules.words import LETTER, STOP, Words, is_any

_KEYWORDS = {
    "health": Words(
        en="diagnos* symptom* disease* illness* cancer tumor* tumour* chemo* diabet* insulin "
        "asthma* allerg* epilep* hiv dementia alzheimer* arthritis migraine* hypertension "
        "depression depressed anxiety bipolar schizo* adhd autis* ptsd anorexi* bulimi* "
        "pregnan* miscarriage abortion ivf surgery medication* prescri* antidepressant* "
        "therapist psychiatr* disabilit* wheelchair hospitali* rehab covid* celiac coeliac "
        "hepatitis metformin sertraline blood_pressure heart_attack mental_health in_therapy",
        zh="确诊 诊断 症状 疾病 生病 患有 癌 肿瘤 化疗 糖尿病 胰岛素 哮喘 过敏 癫痫 艾滋 "
        "高血压 心脏病 抑郁 焦虑症 自闭症 怀孕 流产 手术 住院 处方 服药 吃药 残疾 乙肝 失眠 "
        "心理咨询 病历",
        de="krank krankheit* krankgeschrieben krankenhaus erkrank* "
        "(brust,lungen,darm,haut,prostata)krebs tumor* schwanger* fehlgeburt abtreibung "
        "behinder{ung,t,te} schwerbehinder* rollstuhl medikament* bluthochdruck herzinfarkt "
        "schlaganfall demenz depressiv* angststörung psychotherap* migräne operiert",
        fr="maladie* malade(s) tumeur* chimio* diabète diabétique* asthme épilep* vih sida "
        "démence dépression dépressi{f,ve} anxiété suis_enceinte est_enceinte grossesse "
        "fausse_couche avortement médicament* handicapé(e,s,es) fauteuil_roulant hôpital "
        "crise_cardiaque",
        es="enfermedad* enferm{o,a}(s) cáncer quimio* asma alergi* alérgic* depresión ansiedad "
        "embarazada embarazo aborto medicación discapaci* silla_de_ruedas hipertensión "
        "infarto cirugía psiquiatr*",
        it="malatti{a,e} malat{o,a} cancro chemio* ansia incinta gravidanza farmac{o,i} "
        "sedia_a_rotelle ipertensione ricoverat* psichiatr* celiac* demenza",
        nl="ziek ziekte* ziekenhuis (borst,long,darm,huid)kanker suikerziekte astma zwanger* "
        "miskraam abortus medicijn* medicatie rolstoel gehandicapt* bloeddruk hartaanval "
        "depressie(f) dementie",
    ),
    "religion": Words(
        en="religio* christianity christians catholic* protestant* muslim* islam* jewish judaism "
        "hindu* buddhis* sikh* mormon* atheis* agnostic church mosque synagogue baptis* "
        "baptiz* ramadan kosher halal pray prays praying prayer* bible quran torah "
        "a_christian am_christian",
        zh="宗教 信仰 基督 天主教 穆斯林 伊斯兰 佛教 信佛 道教 犹太教 无神论 教堂 清真 祷告 "
        "斋月 受洗 圣经",
        de="katholi* evangelisch* christlich* bin_christ(in) moslem* jüdisch* bin_jude jüdin "
        "judentum kirche kirchensteuer moschee synagoge konfession* getauft koscher bibel "
        "koran religiös*",
        fr="catholique* chrétien* musulman* jui{f,ve}(s) judaïsme bouddhis* athée* église "
        "mosquée prière* casher coran religieu*",
        es="católic* cristian{a,as,os} soy_cristiano musulmán judí{o,a}(s) budista* ate{o,a} "
        "iglesia mezquita sinagoga bautiz* rezar biblia",
        it="cattolic* sono_cristiano ebre{o,a,i} chiesa moschea battezzat* preghier* bibbia corano",
        nl="gereformeerd* christelijk* moslim* joods* boeddhis* kerk moskee gedoopt bijbel "
        "religie*",
    ),
    "politics": Words(
        en="democrat democrats republican* tory tories socialis* communis* libertarian* "
        "left_wing right_wing voted_for votes_for vote_labour voted_labour labour_party "
        "conservative_party green_party political_party political_view* party_member*",
        zh="党员 入党 共产党 国民党 民进党 民主党 共和党 政治立场 政治面貌 投票给 左派 右派",
        de="parteimitglied* sozialis* kommunis* sozialdemokrat* "
        "{wähle,mitglied_der}_(die_){spd,cdu,csu,fdp,afd,grünen,linke,linken} "
        "politische_{meinung,überzeugung,einstellung}",
        fr="parti_politique opinion(s)_politique(s) vot{e,é}_(pour_)(la_,à_){gauche,droite} "
        "voté_pour extrême_{droite,gauche}",
        es="partido_político comunista* voté_{a,al,por} {soy,es}_de_{izquierdas,derechas} "
        "afiliad{o,a}_al_partido",
        it="partito_politico iscritt{o,a}_al_partito votato_per {sono,è}_di_{sinistra,destra} "
        "opinioni_politiche",
        nl="politieke_{partij,voorkeur} partijlid gestemd_op "
        "stem_(op_){vvd,pvv,cda,d66,pvda,groenlinks}",
    ),
    "ethnicity": Words(
        en="ethnic* racial* biracial mixed_race hispanic latino latina caucasian "
        "african_american african_american asian_american native_american indigenous "
        "aboriginal romani am_black",
        zh="种族 族裔 少数民族 汉族 回族 藏族 维吾尔 蒙古族 满族 壮族 苗族 黑人 白人 华裔",
        de="ethni{e,en,sch,sche,schen,scher} migrationshintergrund hautfarbe sinti",
        fr="ethnique* couleur_de_peau métis(se) maghrébin*",
        es="étnic* etnia gitan{o,a}(s) indígena* afrodescendiente*",
        it="colore_della_pelle razzial*",
        nl="etnisch* etniciteit huidskleur migratieachtergrond allochto*",
    ),
    "sexuality": Words(
        en="gay lesbian* bisexual* homosexual* heterosexual* asexual pansexual queer lgbt* "
        "transgender trans_woman trans_man nonbinary non_binary sexual_orientation sex_life",
        zh="同性恋 双性恋 异性恋 跨性别 性取向 出柜 性生活",
        de="schwul* lesbisch* {homo,bi,hetero,trans}sexuell* nicht_binär* sexuelle_orientierung",
        fr="lesbienne* {homo,bi,hétéro}sexuel* transgenre* non_binaire orientation_sexuelle",
        es="transgénero transexual* no_binari{o,a,e} orientación_sexual",
        it="lesbic{a,he} {omo,bi,etero,tran}sessual* orientamento_sessuale",
        nl="{homo,bi,hetero}seksue* ben_homo non_binair seksuele_geaardheid",
    ),
    "union": Words(
        en="trade_union* labor_union* labour_union* union_member* union_rep* union_dues unioniz* "
        "unionis* shop_steward teamsters joined_the_union joined_a_union "
        "collective_bargaining",
        zh="工会 罢工",
        de="gewerkschaft* ig_metall verdi_mitglied betriebsrat*",
        fr="syndicat(s) syndiqué(e,s) syndical* cgt cfdt",
        es="sindicato* sindical* ccoo ugt",
        it="sindacat{o,i} sindacal* cgil cisl",
        nl="vakbond* fnv cnv",
    ),
    "biometric": Words(
        en="biometric* fingerprint* faceprint* voiceprint* iris_scan* retina_scan* face_scan* "
        "facial_recognition dna genetic* genome brca*",
        zh="指纹 虹膜 声纹 人脸识别 生物识别 基因",
        de="biometrisch* fingerabdr* gesichtserkennung genetisch* gentest*",
        fr="biométri* empreinte(s)_digitale(s) reconnaissance_faciale adn génétique*",
        es="huella(s)_{dactilar,digital}(es) reconocimiento_facial genétic*",
        it="impront{a,e}_digital{e,i} riconoscimento_facciale",
        nl="vingerafdruk* gezichtsherkenning",
    ),
    "criminal": Words(
        en="arrested convicted felon* misdemeano* on_parole parole_officer on_probation prison "
        "imprison* jail* indicted dui criminal_record criminal_conviction* pleaded_guilty "
        "sentenced_to",
        zh="犯罪 前科 案底 判刑 坐牢 入狱 服刑 逮捕 被捕 拘留 缓刑 假释 酒驾",
        de="vorbestraft* vorstrafe* verurteilt* verhaftet festgenommen gefängnis* haftstrafe* "
        "auf_bewährung",
        fr="casier_judiciaire condamné(e,s) garde_à_vue incarcér* emprisonn* avec_sursis",
        es="antecedentes_penales condenad{o,a} cárcel prisión arrestad{o,a} libertad_condicional",
        it="precedenti_penali fedina_penale condannat{o,a} carcere prigione arrestat{o,a}",
        nl="strafblad veroordeeld* gearresteerd gevangenis* taakstraf",
    ),
}
CATEGORIES = tuple(_KEYWORDS)
# No keyword is this long.
_LONGEST = 64

# One search passes over the text. Only what it finds is tried against each category.
_ANY = re.compile(f"(?<!{LETTER}){reduce(or_, _KEYWORDS.values()).spaced}{STOP}")
_CHINESE = {word: name for name, words in _KEYWORDS.items() for word in words.chinese}


def categories(text: str) -> set[str]:
    found: set[str] = set()
    lowered = text.lower()
    for start in strides(lowered):
        end = start + STRIDE
        matches = _ANY.finditer(lowered, start, end + _LONGEST)
        for word in {match[0] for match in matches if match.start() < end}:
            found.update(name for name, words in _KEYWORDS.items() if is_any(words, word))
        if not (part := lowered[start : end + _LONGEST]).isascii():
            found.update(name for word, name in _CHINESE.items() if word in part)
    return found
