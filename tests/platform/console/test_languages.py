import re

from twincore.interfaces.console import labels, wording
from twincore_routing._vocabulary import TYPES


def source_texts():
    environment = wording.templates("en")
    for name in environment.list_templates():
        source = environment.loader.get_source(environment, name)[0]
        for _, _, forms in environment.extract_translations(source):
            yield forms if isinstance(forms, str) else [form for form in forms if form][-1]
    for kind in labels.KINDS.values():
        yield from kind.values()


def test_every_text_has_its_chinese_with_the_same_blanks_and_tags():
    chinese = wording.catalogue("zh")
    assert [text for text in source_texts() if text not in chinese] == []
    blanks = re.compile(r"%\(\w+\)[sd]|%%|<[^>]*>")
    for english, said in chinese.items():
        assert sorted(blanks.findall(english)) == sorted(blanks.findall(said)), english


def test_the_services_codes_have_labels():
    assert set(TYPES) <= set(labels.KINDS["pii"])


def test_the_browser_chooses_the_language_until_the_person_does(officer):
    officer.client.headers["Accept-Language"] = "fr, zh-TW;q=0.8, en;q=0.5"
    assert "规则" in officer.open("/rules")
    officer.open(officer.links("lang=en")[0])
    assert "Audit trail" in officer.open("/requests")
