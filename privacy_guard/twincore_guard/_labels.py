"""What a key or a header says about its value, once it is read with its neighbours."""

import re
from collections.abc import Sequence
from itertools import pairwise

from twincore_guard._lexicon import (
    COMMON,
    FAMILY,
    GIVEN,
    RARE_WORD,
    THING,
    flags,
    fold,
    is_han,
)
from twincore_guard._pacing import paced
from twincore_guard._rules.vocabulary import BUSINESS, NAME, NUMBER

# A label is read with each of its values, up to this many of its last characters.
LONGEST_LABEL = 48
# What a bare `name` is read as, where its neighbours tell.
_OF_A_PERSON, _OF_A_THING, _OF_A_FUNCTION = "full name", "item name", "function name"
# What `first` and `last` are read as, which may also be a range's ends.
_MAYBE_OF_A_PERSON = "first or last"

# The patterns below read a key in small letters, with no accents and with spaces between words.
_NAME = "name|nom|nombre|nome|naam|名字"
_PEOPLE = (
    "user|customer|client|contact|person|people|patient|employee|staff|member|guest|passenger"
    "|travell?er|student|author|owner|recipient|sender|attendee|(?:card ?|account )holder|buyer"
    "|kunden?|mitarbeiter|cliente|clienti|utilisateur|usuario|utente|klant(?:en)?|gebruiker"
    "|用户|客户|员工|患者|乘客|学生|联系人|收[货件]人|负责人"
)
_THINGS = (
    "item|product|variant|article|sku|artikel|produkte?|produit|producto|articulo|prodott[oi]"
    "|articolo|商品|产品"
)
_BARE_NAME = re.compile(_NAME)
_PERSON = re.compile(rf"(?:.* )?(?:{_PEOPLE})s?")
_PERSONS_NAME = re.compile(rf"(?:.* )?(?:{NAME}s?|(?!user|client)(?:{_PEOPLE}) ?names?)|.*姓名|姓")
_PART_OF_A_NAME = frozenset({"first", "last", "middle", "given", "family", "full"})
_THING = re.compile(rf"(?:.* )?(?:{_THINGS})(?:s|en)?")
_THINGS_NAME = re.compile(rf"(?:{_THINGS}) ?(?:{_NAME}|title|名称?)|品名")
# An item or an article may also be a task or a story, with people in it.
_GOODS = re.compile(
    rf"(?:products?|produkte?|produits?|productos?|prodott[oi]) ?(?:{_NAME}|title)?"
    rf"|(?:{_NAME}) (?:du|del) (?:produit|producto|prodotto)|artikel(?:bezeichnung|name|naam)"
)
_MAKER = re.compile(r"(?:brand|manufacturer|marke|hersteller|marque|marca|merk)(?: name)?|品牌")
# As on a gift, which says whom it is for.
_DEDICATION = re.compile(
    r"""\b(?:for|from|to|by|fur|von|pour|para|per|voor|van|mrs?|ms|herrn?|frau|mme)\b|[:("给]"""
)
_STREET = re.compile(
    r"(?:(?:billing|shipping|delivery|home|address) )?(?:street(?: (?:name|address))? ?[12]?"
    r"|(?:liefer|rechnungs)?strasse|rue|calle|straat(?:naam)?|街道|详细地址)"
)
_HOUSE = re.compile(
    r"(?:.* )?(?:(?:house|street|haus|huis) ?(?:no|nr|number|nummer)|civico"
    r"|numero de (?:rue|voie|calle))|门牌号?"
)
_FUNCTION = re.compile(r"(?:function|tool)(?: (?:call|use|choice))?s?")
_FUNCTIONS_NAME = re.compile(r"(?:function|tool) name")
_BESIDE_A_FUNCTION = re.compile(r"arg(?:ument)?s|parameters|input(?: schema)?|tool call id")
_BESIDE_A_PERSON = re.compile(
    r"\b(?:e ?mail|courriel|correo|(?:tele)?phone|tel|telefo\w+|mobile|handy|movil|cellulare"
    r"|(?<!ip )(?<!mac )add?ress?e?\d?|anschrift|direccion|indirizzo|dob|birth\w*|gebur\w+"
    r"|geboorte\w+|naissance|nacimiento|nascita|age|alter|edad|eta|leeftijd|gender|sex|ssn|bsn|dni"
    r"|passport|iban|salary|job title|nationality|surname|vorname|prenom|apellidos?|cognome)\b"
    r"|邮箱|电话|手机|[地住]址|生日|出生|年龄|性别|身份证"
)
_BESIDE_A_THING = re.compile(
    rf"\b(?:(?:{_THINGS}) ?(?:id|no|nr|number|nummer|code)|sku|ean|upc|isbn|prices?|preis|prix"
    r"|precio|prezzo|prijs|stock|qty|quantity|menge|quantite|cantidad|quantita|aantal|brand"
    r"|variants|version|cuisine|opening hours)\b|价格|[单售]价|库存|数量|品牌|型号"
)
_THINGS_NUMBER = re.compile(
    rf"(?:.* )?(?:id|sku|ean|upc|isbn|price|amount|total|timestamp"
    rf"|(?:{_THINGS}|order|invoice|tracking|ticket|serial)(?: (?:no|nr|number))?"
    # People type anything into a field for a reference, their card and phone included.
    rf"|(?!ref|rif){BUSINESS.spaced}s?(?: ?{NUMBER})?)s?|.*(?:单号|编号)"
)
_USUAL_HEADER = re.compile(
    rf"{_NAME}|{NAME}|(?:{_PEOPLE}|{_THINGS}|{BUSINESS.spaced})s?(?: ?{NUMBER})?"
    rf"|{_BESIDE_A_THING.pattern}|{_MAKER.pattern}|{_STREET.pattern}"
)
# These keys only say which one, so the key above them still tells what the value is.
_QUALIFIERS = frozenset(
    {"value", "values", "number", "old", "new", "current", "previous", "primary", "secondary"}
    | {"home", "work", "default", "wert", "valeur", "valor", "valore", "waarde", "值"}
)
_NAME_SHAPE = re.compile(r"[^\W\d_]++(?:[ .,'’·-]{1,2}[^\W\d_]++){0,7}\.?")
_ORGANISATION = re.compile(
    r"\b(?:team|support|service|bot|admin|inc|llc|ltd|corp|gmbh|hotel|restaurant|cafe|university)\b"
    r"|公司|酒店|餐厅|大学|团队"
)
_PLACEHOLDER = re.compile(
    r"\W*|n/?a|\(?(?:none|empty|not set|unset)\)?|null|nan"
    r"|unknown|str(?:ing)?|yes|no|true|false|tbd|required|optional|total"
    r"|无|未知|合计",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_IDENTIFIER = re.compile(r"[\w.-]{1,64}", re.ASCII)


def labels(keys: Sequence[str], above: str = "") -> list[str]:
    """The label of each key of one object or table. `above` is the label of that object."""
    meant, name = [], None
    paired = {"first", "last"} <= {key.lower() for key in paced(keys)}
    for key in paced(keys):
        if _BARE_NAME.fullmatch(_words(key)):
            name = _kind_of_name(keys, above) if name is None else name
            meant.append(name or key)
        elif key.lower() in _PART_OF_A_NAME and _is_any_name(above):
            meant.append(_OF_A_PERSON)
        elif paired and key.lower() in _PART_OF_A_NAME:
            meant.append(_MAYBE_OF_A_PERSON)
        else:
            meant.append(above if above and is_qualifier(key) else key)
    return [label[-LONGEST_LABEL:] for label in meant]


def column_label(label: str, cells: Sequence[str]) -> str:
    """Where the header leaves it open, a column is of people if half of its cells look so."""
    if _BARE_NAME.fullmatch(_words(label)) or _PERSON.fullmatch(_words(label)):
        filled = [cell for cell in cells if not is_placeholder(cell)]
        if 2 * sum(map(_is_usual_name, paced(filled))) >= len(filled) > 1:
            return _OF_A_PERSON
    return label


def is_qualifier(key: str) -> bool:
    return key.lower() in _QUALIFIERS


def is_usual_header(header: str) -> bool:
    """One that is read as a label, in any of the languages."""
    return bool(_USUAL_HEADER.fullmatch(_words(header)))


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def names_a_person(label: str, value: str) -> bool:
    words = _words(label)
    if label == _MAYBE_OF_A_PERSON:
        return value.istitle() and bool(flags(value) & (GIVEN | FAMILY))
    # A "customer" may also be a firm or an account.
    in_full = _PERSON.fullmatch(words) and " " in value and _is_full_name(value)
    return bool(
        (in_full or _PERSONS_NAME.fullmatch(words))
        and _NAME_SHAPE.fullmatch(value)
        and len(value) <= 80
        and not is_placeholder(value)
        and not (value.islower() and _has_only_ordinary_words(value))
        and not _ORGANISATION.search(fold(value))
    )


def is_part_of_an_address(label: str, value: str) -> bool:
    """A form keeps the street and the house number apart, so neither looks like an address."""
    if _HOUSE.fullmatch(words := _words(label)):
        return value[:1].isdecimal() and len(value) <= 12
    return bool(_STREET.fullmatch(words) and len(value) <= 80 and _WORD.search(value))


def names_a_thing(label: str, value: str) -> bool:
    """Only if the dictionaries agree: an order's `name`, beside its price, may be the buyer's."""
    if _FUNCTIONS_NAME.fullmatch(_words(label)) and _IDENTIFIER.fullmatch(value):
        return not _is_usual_name(_words(value))
    if _MAKER.fullmatch(words := _words(label)):
        return len(value) <= 40 and not _DEDICATION.search(fold(value))
    if _GOODS.fullmatch(words) and _is_only_a_product(value):
        return True
    return bool(_THINGS_NAME.fullmatch(words)) and _has_only_ordinary_words(value)


def _is_only_a_product(value: str) -> bool:
    """Goods are often called Billy or Emma, and seldom by a given name and a surname."""
    words = _WORD.findall(value[:80])
    if len(value) > 80 or _DEDICATION.search(fold(value)) or any(is_han(w[0]) for w in words):
        return False
    return not any(
        flags(first) & GIVEN and (flags(second) & FAMILY or not _is_ordinary(second))
        for first, second in pairwise(words)
    )


def _has_only_ordinary_words(value: str) -> bool:
    if len(value) > 80 or _is_usual_name(value):
        return False
    return all(
        len(word) <= 4 if is_han(word[0]) else len(word) == 1 or _is_ordinary(word)
        for word in _WORD.findall(value)
    )


def numbers_a_thing(label: str, value: str) -> bool:
    if not value.isdecimal() or not _THINGS_NUMBER.fullmatch(words := _words(label)):
        return False
    # As in "teléfono de envío".
    return words.endswith("id") or not _BESIDE_A_PERSON.search(words)


def _kind_of_name(keys: Sequence[str], above: str) -> str:
    above, beside = _words(above), [_words(key) for key in paced(keys)]
    person = _PERSON.fullmatch(above) or any(map(_BESIDE_A_PERSON.search, paced(beside)))
    thing = _THING.fullmatch(above) or any(map(_BESIDE_A_THING.search, paced(beside)))
    if person or thing:
        return "" if person and thing else _OF_A_PERSON if person else _OF_A_THING
    called = _FUNCTION.fullmatch(above) or any(map(_BESIDE_A_FUNCTION.fullmatch, beside))
    return _OF_A_FUNCTION if called else ""


def _is_any_name(label: str) -> bool:
    return label == _OF_A_PERSON or bool(_BARE_NAME.fullmatch(_words(label)))


def _is_ordinary(word: str) -> bool:
    return bool(flags(word) & (COMMON | THING | RARE_WORD))


def _is_full_name(value: str) -> bool:
    words = _WORD.findall(value[:80])
    if not 2 <= len(words) <= 4 or not value.istitle() or not flags(words[0]) & GIVEN:
        return False
    return all(flags(word) & (GIVEN | FAMILY) or not _is_ordinary(word) for word in words[1:])


def _is_usual_name(value: str) -> bool:
    words = _WORD.findall(value[:80])
    if words and is_han(words[0][0]):
        word = words[0]
        surname = (flags(word[0]) | flags(word[:2])) & FAMILY
        return 2 <= len(word) <= 4 and bool(surname) and not flags(word) & (COMMON | THING)
    # "Lamb, Rose" has the given name last.
    return bool(words and flags(words[-1 if "," in value else 0]) & GIVEN)


def _words(key: str) -> str:
    return fold(_HUMP.sub(" ", key[-LONGEST_LABEL:]).strip())
