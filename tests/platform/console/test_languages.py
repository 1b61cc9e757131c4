import ast
import re
from itertools import pairwise
from pathlib import Path

import twincore
import twincore_routing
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
    shipped = twincore_routing.parse(twincore_routing.default_table())
    yield from filter(None, (rule.spec.description for rule in shipped.rules))
    errors = ("Invalid", "Conflict", "Forbidden", "NotFound", "Unauthorized", "Unavailable")
    yield from literals(Path(wording.__file__).parent, errors)
    for package in (twincore_routing, twincore):
        yield from literals(Path(package.__file__).parent, ("Message", "Series"))


def literals(folder, makers):
    """The texts that the source gives to one of these, directly or through `partial`."""
    for path in folder.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_bytes())):
            parts = [call.func, *call.args] if isinstance(call, ast.Call) else []
            for maker, text in pairwise(parts):
                if getattr(maker, "id", None) in makers and isinstance(text, ast.Constant):
                    yield text.value


def test_every_text_has_its_chinese_with_the_same_blanks_and_tags():
    chinese = wording.catalogue("zh")
    assert [text for text in source_texts() if text not in chinese] == []
    blanks = re.compile(r"%\(\w+\)[sdg]|%%|</?[a-z][^>]*>")
    for english, said in chinese.items():
        assert sorted(blanks.findall(english)) == sorted(blanks.findall(said)), english


def test_the_services_codes_have_labels():
    assert set(TYPES) <= set(labels.KINDS["pii"])


def test_the_browser_chooses_the_language_until_the_person_does(officer):
    officer.client.headers["Accept-Language"] = "fr, zh-TW;q=0.8, en;q=0.5"
    assert "规则" in officer.open("/rules")
    officer.open(officer.links("lang=en")[0])
    assert "Audit trail" in officer.open("/requests")
