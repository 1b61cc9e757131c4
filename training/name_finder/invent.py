"""Invent names, addresses and sentences around them."""

import copy
import json
import random
import string
import uuid
from collections.abc import Callable

import regex
import sources
from faker import Faker

from twincore_guard._features import ADDRESS, NAME_START, NONE, OTHER_ENTITY
from twincore_guard._lexicon import FAMILY, GIVEN, flags

# A sentence is a list of runs of text, each with its class.
Runs = list[tuple[str, int]]

_ENTITIES = {"tech", "command", "brand", "company", "city", "country", "work", "sight"}
_ENTITIES |= {"N", "product", "plan", "eponym", "font", "venue", "shop", "law"}
_OPEN_ENDED = {"tech", "brand", "food", "medicine", "city", "sight"}
_THINGS = ["noun", "noun", "noun", "food", "hobby", "tech", "brand", "city"]
_THINGS += ["product", "medicine", "shop"]
_LOCALES = {"de": "de_DE", "fr": "fr_FR", "es": "es_ES", "it": "it_IT", "nl": "nl_NL"}
# Templates use round brackets and bars for choices, and these for the characters themselves.
_ESCAPED = str.maketrans("⟮⟯¦", "()|")
_PARTICLES = ["van ", "van der ", "de ", "de la ", "von ", "O'", "Mc", "al-", "bin ", "da "]
_ADDRESS_LOCALES = (
    "en_US en_US en_US en_US en_GB en_GB en_CA en_AU en_NZ en_IN en_IE de_DE de_AT fr_FR fr_CA "
    "es_ES es_MX it_IT pt_BR pt_PT nl_NL nl_BE sv_SE no_NO da_DK fi_FI pl_PL cs_CZ hu_HU sl_SI "
    "hr_HR ro_RO el_GR id_ID"
)


class Inventor:
    """What both languages share: filling a template."""

    language: str
    templates: list[str]
    slots: dict[str, Callable[[], str]]

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def pick(self, words: list[str]) -> Callable[[], str]:
        return lambda: self.rng.choice(words)

    def stranger(self, slot: str) -> str:
        """A word that no list holds, for a slot whose sentence shows that it is not a person."""
        raise NotImplementedError

    def namesake(self, name: str) -> str:
        """Another person's name, for the place where this one stood."""
        return self.slots["P"]()

    def number(self) -> str:
        return str(self.rng.randrange(1, 10 ** self.rng.choice([1, 1, 2, 2, 3, 4, 5])))

    def sentence(self, only: str = "") -> Runs:
        if not only and self.language == "en" and self.rng.random() < 0.035:
            return self.record()
        template = self.rng.choice([t for t in self.templates if only in t])
        template = regex.sub(r"\(([^()]*)\)", lambda m: self.rng.choice(m[1].split("|")), template)
        runs = []
        for index, part in enumerate(regex.split(r"\{([\w#]+)\}", template)):
            plain = part.replace("{{", "{").replace("}}", "}").replace("\\n", "\n")
            plain = plain.translate(_ESCAPED)
            runs.append(self.fill(part) if index % 2 else (plain, NONE))
        return [run for run in runs if run[0]]

    def record(self) -> Runs:
        """JSON as a tool answers it, in which only a value's key and neighbours say what it is."""
        rng, lists = self.rng, sources.written_lists()
        fields = [entry.split(":") for entry in lists[rng.choice(lists["records"])]]
        fields = [fields[0], *rng.sample(fields[1:], rng.randint(1, 5))]
        if rng.random() < 0.6:
            rng.shuffle(fields)
        style = rng.choice([str, str, lambda key: regex.sub("_(.)", lambda m: m[1].upper(), key)])
        runs, gap = [], rng.choice([" ", " ", ""])
        for index, (keys, slot) in enumerate(fields):
            key = json.dumps(style(rng.choice(keys.split("/"))))
            quote = '"' * (slot != "#")
            runs += [(f"{',' + gap if index else '{'}{key}:{gap}{quote}", NONE), self.fill(slot)]
            runs.append((quote, NONE))
        return [run for run in [*runs, ("}", NONE)] if run[0]]

    def fill(self, slot: str) -> tuple[str, int]:
        # Else the model learns the lists by heart, and takes every other strange word for a name.
        if slot in _OPEN_ENDED and self.rng.random() < 0.3:
            return self.stranger(slot), OTHER_ENTITY if slot in _ENTITIES else NONE
        if slot == "PX":
            slot = self.rng.choice("PX")
        if slot == "X":
            slot = self.rng.choice(_THINGS)
        label = {"P": NAME_START, "F": NAME_START, "L": NAME_START, "A": ADDRESS}.get(slot, NONE)
        return self.slots[slot](), OTHER_ENTITY if slot in _ENTITIES else label


class English(Inventor):
    language = "en"

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self.templates = sources.lines("templates_en.txt")
        self._lists = sources.written_lists()
        self._locales = list(sources.faker_names().values())
        self._fakers = [Faker(locale) for locale in _ADDRESS_LOCALES.split()]
        Faker.seed(rng.random())
        known = set(sources.SCOWL.read_text(encoding="utf-8").split())
        nouns = [
            (file, words[0]) for file, words, _ in sources.synsets("noun") if words[0].islower()
        ]
        self._nouns = [word for _, word in nouns if word in known]
        # WordNet's files of animals, foods, plants and substances: rare words that look like names.
        rare = [word for file, word in nouns if file in (5, 13, 20, 27) and " " not in word]
        foods = [word for file, word in nouns if file == 13]
        adjectives = [words[0] for _, words, _ in sources.synsets("adj") if words[0] in known]
        verbs = [words[0] for _, words, _ in sources.synsets("verb") if words[0] in known]
        verbs = [verb for verb in verbs if verb.islower() and not flags(verb) & GIVEN]
        self._adjectives = [word for word in adjectives if word.islower()]
        # WordNet's file of things that people make.
        self._goods = [word for file, word in nouns if file == 6 and word.split()[-1] in known]
        self._home: tuple[list[str], list[str]] | None = None
        self.slots = {name: self.pick(words) for name, words in self._lists.items()} | {
            **self._people_slots(),
            "N": self.family,
            "product": self.product,
            "plan": lambda: f"{self.title()} {rng.choice(self._lists['plan'])}",
            "Title": self.title,
            "verb": lambda: rng.choice(["", "", "re", "un"]) + rng.choice(verbs).rstrip("e") + "ed",
            "Verb": lambda: rng.choice(verbs).title(),
            "eponym": self.eponym,
            "venue": lambda: self.named_after("venue"),
            "shop": lambda: self.named_after("shop"),
            "#": self.number,
            "code": self.code,
            "key": self.key,
            "label": self.label,
            "noun": lambda: rng.choice(
                rng.choices([self._nouns, rare, sources.rare_words()], [16, 3, 1])[0]
            ),
            "food": lambda: rng.choice(rng.choice([foods, self._lists["food"]])),
            "adjective": self.pick(self._adjectives),
            "city": lambda: rng.choice(sources.cities(rng.choice([100_000, 500_000, 1_500_000]))),
            "country": self.pick(sources.regions()),
            "job": lambda: self._fakers[0].job().split(",")[0].lower(),
            "company": lambda: f"{self.coinage()} {rng.choice(['Inc.', 'Ltd', 'Labs', 'Group'])}",
            "tech": lambda: (
                self.coinage() if rng.random() < 0.1 else rng.choice(self._lists["tech"])
            ),
        }

    def _people_slots(self) -> dict[str, Callable[[], str]]:
        return {"P": self.person, "F": self.given, "L": self.family, "A": self.address}

    def speaking(self, language: str) -> "English":
        """One whose people and addresses are often those of another country."""
        if language not in _LOCALES:
            return self
        other = copy.copy(self)
        other.language, other._home = language, sources.faker_names()[_LOCALES[language]]
        other._fakers = [Faker(_LOCALES[language])]
        other.slots = self.slots | other._people_slots()
        return other

    def namesake(self, name: str) -> str:
        """Mostly of the same shape, since a surname alone stands where a given name would not."""
        if self.rng.random() < 0.3:
            return self.person()
        if " " in name:
            return f"{self.given()} {self.family()}"
        return self.given() if flags(name) & GIVEN else self.family()

    def title(self) -> str:
        words = [self.rng.choice(self.rng.choice([self._nouns, self._adjectives]))]
        return " ".join(words + self.rng.sample(self._nouns, self.rng.choice([0, 0, 1]))).title()

    def product(self) -> str:
        kind = self.rng.choice(self.rng.choice([self._goods, self._lists["product"]])).title()
        return self.rng.choice([kind, kind, f"{self.title().split()[0]} {kind}"])

    def eponym(self) -> str:
        """A disease, a method or a law that bears someone's name."""
        if self.rng.random() < 0.5:
            return self.rng.choice(self._lists["eponym"])
        name = self.family() + self.rng.choice(["", "", f"-{self.family()}"])
        return name + self.rng.choice(self._lists["eponym_ending"]).replace("_", " ")

    def named_after(self, slot: str) -> str:
        """A place or a firm, from a list or with a word that says so after a person's name."""
        if self.rng.random() < 0.45:
            return self.rng.choice(self._lists[slot])
        name = self.rng.choice([self.family, self.family, self.title, self.person])()
        return self.rng.choice(self._lists[f"{slot}_shape"]).replace("*", name)

    def coinage(self) -> str:
        ending = self.rng.choice(
            ["ify", "DB", "ly", "base", "io", "flow", "hub", "ix", "kit", "ware"]
        )
        return self.rng.choice(self._nouns)[:6].title() + ending

    def stranger(self, slot: str) -> str:
        rng, towns = self.rng, sources.cities(15_000)
        if slot == "city":
            return rng.choice(towns)
        if slot == "tech" and rng.random() < 0.3:
            return rng.choice(self._nouns).title()
        head = rng.choice(rng.choice([towns, sources.rare_words(), self._lists[slot]])).split()[0]
        tail = rng.choice(rng.choice([towns, self._lists[slot]])).split()[-1]
        word = (head[: rng.randint(2, 5)] + tail[-rng.randint(2, 5) :]).lower()
        return word if slot in ("food", "medicine") and rng.random() < 0.7 else word.title()

    def label(self) -> str:
        """A short code, as on a ticket or a product."""
        shape = self.rng.choice(["?? ####", "??###", "##?", "?#?#??", "??-####", "#/##", "?##"])
        return self._fakers[0].bothify(shape).upper()

    def code(self) -> str:
        joined = self.rng.choice("_./-").join(self.rng.sample(self._nouns, 2))
        return joined + self.rng.choice(["", "", ".py", ".json", "()", ".md"])

    def key(self) -> str:
        """An id as machines make them: a UUID, a hash or a random string."""
        rng = self.rng
        digits = f"{rng.getrandbits(128):032x}"
        letters = "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(8, 18)))
        return rng.choice([str(uuid.UUID(digits)), digits[: rng.choice([7, 12, 24])], letters])

    def _name(self, part: int, frequent: list[str]) -> str:
        if self._home and self.rng.random() < 0.4:
            return self.rng.choice(self._home[part])
        draw = self.rng.random()
        if draw < 0.4:
            return frequent[int(len(frequent) * self.rng.random() ** 3)]
        names = self.rng.choice(self._locales)[part]
        if draw < 0.88:
            return self.rng.choice(names)
        # Spliced from two, so that the model meets names which no list holds.
        head, tail = self.rng.sample(names, 2)
        return head[: len(head) // 2 + 1] + tail[len(tail) // 2 :].lower()

    def given(self) -> str:
        draw = self.rng.random()
        if draw < 0.1:
            return self.rng.choice(self._lists["nickname"])
        if draw < 0.12:
            return self.rng.choice(self._lists["world_name"])
        if draw < 0.14:
            return self.rng.choice(sources.famous())[0]
        if draw < 0.17:
            return "".join(self.rng.sample(self._lists["pinyin"], 2)).title()
        return self._name(0, sources.census(self.rng.choice(["female.first", "male.first"])))

    def family(self) -> str:
        name = self._name(1, sources.census("all.last")[:30_000])
        draw = self.rng.random()
        if draw > 0.9:
            return self.rng.choice(sources.famous())[-1]
        if draw < 0.06:
            return self.rng.choice(_PARTICLES) + name
        return f"{name}{self.rng.choice('- ')}{self.family()}" if draw < 0.12 else name

    def person(self) -> str:
        draw = self.rng.random()
        if draw > 0.95:
            return " ".join(self.rng.choice(sources.famous()))
        if draw < 0.5:
            return self.given() if draw < 0.42 else self.family()
        initial = self.rng.choice("ABCDEJKLMRST") + self.rng.choice([". ", " "])
        middle = self.rng.choices(["", initial, f"{self.given()} "], [16, 2, 1])[0]
        return f"{self.given()} {middle}{self.family()}"

    def address(self) -> str:
        rng, faker = self.rng, self.rng.choice(self._fakers)
        if rng.random() < 0.3:
            return faker.address().replace("\n", rng.choice(["\n", ", ", " "]))
        parts = [faker.street_address().replace("\n", " ")]
        if rng.random() < 0.25:
            parts[0] = f"{self.number()} {parts[0]}"
        if rng.random() < 0.3:
            parts.append(f"{rng.choice(['Apt.', 'Suite', 'Flat', 'Unit'])} {self.number()}")
        if rng.random() < 0.6:
            state = "".join(rng.choices("ABCDEGHLMNOPRSTVW", k=2))
            parts.append(rng.choice([faker.city(), rng.choice(sources.cities(15_000))]))
            parts += rng.choice([[], [state], [self.slots["country"]()], [state, faker.country()]])
            parts[-1] += rng.choice(["", f" {faker.postcode()}", f" {faker.postcode()}"])
        separator = rng.choice([", ", ", ", "\n", "\n", " "])
        return parts[0] + "".join(rng.choice([separator] * 3 + [", "]) + p for p in parts[1:])


class Chinese(Inventor):
    language = "zh"

    def __init__(self, rng: random.Random, english: English) -> None:
        super().__init__(rng)
        self.templates = sources.lines("templates_zh.txt")
        self._english = english
        self._lists = sources.written_lists()
        self._faker = Faker("zh_CN")
        words = [row for row in sources.jieba() if len(row[0]) > 1]
        nouns = [w for w, count, tag in words if tag in ("n", "vn", "l", "i") and count >= 30]
        surnames = set(self._lists["zh_surname"])
        # Ordinary words that begin like a name.
        decoys = [word for word in nouns if word[0] in surnames or word[0] in "小老阿"]
        self._places = [w for w, count, tag in words if tag == "ns" and count >= 150 and len(w) < 5]
        self._nouns = nouns
        links = [w for w, count, tag in words if tag in ("d", "c", "v") and count >= 300]
        own = {name[3:]: self.pick(words) for name, words in self._lists.items() if "zh_" in name}
        self.slots = own | {
            "P": self.person,
            "L": self.surname,
            "A": self.address,
            "#": self.number,
            "noun": lambda: rng.choice(decoys if rng.random() < 0.25 else nouns),
            "city": self.pick(self._places),
            "tech": english.slots["tech"],
            "key": english.key,
            "link": self.pick(links),
            "decoy": self.pick(decoys),
            "product": lambda: rng.choice(self._lists["zh_brand"]) + rng.choice(nouns),
            "shop": self.shop,
        }

    def stranger(self, slot: str) -> str:
        if slot == "tech":
            return self._english.stranger(slot)
        if slot == "city":
            return self.rng.choice(self._places) + self.rng.choice("路站街湖山区镇")
        head = self.rng.choice(self.rng.choice([self._places, self._nouns]))[:2]
        return head + self.rng.choice(self._lists[f"zh_{slot}"])[-2:]

    def shop(self) -> str:
        rng = self.rng
        lucky = "".join(rng.choices(sources.chinese_given_characters(), k=2))
        name = rng.choice([lucky, lucky, self.surname() + rng.choice("记氏家"), self.foreign()])
        return name + rng.choice(self._lists["zh_shop"])

    def foreign(self) -> str:
        """A name from another language, written by its sound."""
        return self.rng.choice(self.rng.choice([self._lists["zh_foreign"], sources.transcribed()]))

    def namesake(self, name: str) -> str:
        if len(name) == 1:
            return self.surname()
        if "·" in name or not flags(name[0]) & FAMILY:
            return self.rng.choice([self.person(), self.foreign(), self.foreign_in_full()])
        return self.person()

    def foreign_in_full(self) -> str:
        return f"{self.foreign()}·{self.foreign()}"

    def surname(self) -> str:
        frequent = self.rng.random() < 0.85
        return self.rng.choice(
            self._lists["zh_surname"] if frequent else sources.chinese_surnames()
        )

    def person(self) -> str:
        rng = self.rng
        first, second = rng.choices(sources.chinese_given_characters(), k=2)
        forms = {
            self.surname() + first + second: 42,
            self.surname() + first: 20,
            first + second: 7,
            rng.choice("小小阿") + first: 5,
            rng.choice("小老") + self.surname(): 5,
            first * 2: 3,
            rng.choice(sources.chinese_full_names()): 8,
            self.foreign(): 5,
            self.foreign_in_full(): 3,
            self._english.person(): 7,
        }
        return rng.choices(list(forms), list(forms.values()))[0]

    def address(self) -> str:
        rng, n = self.rng, lambda: self.rng.randrange(1, self.rng.choice([10, 30, 900]))
        gap = rng.choice(["", "", "", " "])
        name = "".join(rng.choices(sources.chinese_given_characters(), k=2))
        name = rng.choice([name, rng.choice(self._places)])
        city = f"{self._faker.city_name()}市{self._faker.district()}区"
        area = rng.choice(["", city, city, self._faker.province() + city, rng.choice(self._places)])
        street = f"{name}{rng.choice(['路', '街', '大道', '巷', '东路', '胡同'])}{gap}{n()}{gap}号"
        estate = f"{name[::-1]}{rng.choice(['小区', '花园', '大厦', '公寓', '苑', '村'])}"
        door = rng.choice(
            [f"{n()}栋{n()}室", f"{n()}号楼{n()}单元{n()}", f"A座{n()}层", f"{n()}-{n()}"]
        )
        return area + rng.choice(
            [street, street + gap + door, street + estate + door, estate + door]
        )
