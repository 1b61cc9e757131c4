"""Labelled messages, drawn from the grammars in this folder and from public text.

A grammar has sections, `= name`, with a choice on each line. In a line, `a|b` is a choice, `(...)`
a group, `[...]` optional, and `$name` a section. `%P`, `%T`, `%E`, `%A` and `%B` are the tokens of
a person, a phone, an email, an address and a birth date. `{home}` is a labelled value, and
`{home:words}` gives its words. A mark before the label is the effect: `>` replaces, `+` adds,
`-` ends, `!` ends every value and `?` doubts. `@` is a claim without its labels, and `¶` ends the
assistant's question. `⟨` and `⟩` are round brackets, and a line after `3× ` counts three times.

The files in `sentences` go on with the same sections. They hold one message a line, as people type
them: under `said` those that state something of the speaker, and under `unsaid` those that do not.
"""

import json
import random
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from twincore_guard import tokens

SHARES = {"en": 0.57, "zh": 0.235, "de": 0.065, "fr": 0.065, "es": 0.065}
CLAUSES = {"claim": 35, "said": 26, "decoy": 12, "unsaid": 8, "another": 6, "chat": 8, "public": 5}
# The guard takes some towns and firms for people, and no list has them all.
NAMES = {"city": "place", "firm": "organisation"}
MASKED_SHARE, PUBLIC_SHARE = 0.13, 0.2
EFFECTS = {"": "states", ">": "changes", "+": "adds", "-": "ends", "!": "clears", "?": "doubts"}
LABELS = {
    "name": ("name", "%P"),
    "home": ("lives_in", "$city"),
    "origin": ("comes_from", "$city"),
    "firm": ("works_at", "$firm"),
    "role": ("occupation", "$role"),
    "age": ("age", "$years"),
    "birthday": ("birthday", "%B"),
    "diet": ("diet", "$regime"),
    "phone": ("phone", "%T"),
    "email": ("email", "%E"),
    "address": ("address", "%A"),
    "channel": ("contact_preference", "$channel"),
    "likes": ("likes", "$thing"),
    "dislikes": ("dislikes", "$thing"),
    "allergy": ("allergic_to", "$allergen"),
    "pet": ("has_pet", "$animal"),
    "favorite": ("favorite", "$thing"),
}
TOKENS = {
    "P": "PERSON",
    "T": "PHONE_NUMBER",
    "E": "EMAIL_ADDRESS",
    "A": "STREET_ADDRESS",
    "B": "BIRTH_DATE",
}
PERSON = tokens.spell("PERSON", 1)
PUBLIC = {
    "en": ("en_assistant_train", "en_commands_train", "en_wnut17_train", "en_btc_train"),
    "zh": ("zh_travel_train", "zh_weibo_train"),
}
# Public text serves as text with no fact in it, so whatever may hold one is left out.
MAY_STATE = re.compile(
    r"\b(?:live|living|moved?|work\w*|job|name|love|hate|enjoy|fan|favou?rite|allerg\w+|prefer|old"
    r"|my (?:dog|cat|number|address|email)|(?<!would )(?<!'d )like)\b"
    r"|喜欢|爱|讨厌|我[住叫是家]|搬|岁",
    re.IGNORECASE,
)
SYNTAX = re.compile(r"\{[>+\-!?]?[a-z]+:?|\$[a-z]+|%[A-Z]|[()\[\]|}@]|[^(){}\[\]|$%@]+|%")
SPEAKER = re.compile(r"\b(?:i|im|ive|my|me|mine|we|our)\b|我|本人", re.IGNORECASE)
FILLERS = [
    "actually",
    "like",
    "um",
    "literally",
    "just",
    "really",
    "basically",
    "lol",
    "uh",
    "kinda",
]
SHORT = {"you": "u", "your": "ur", "please": "plz", "with": "w/", "and": "&", "are": "r", "at": "@"}
MONTHS = re.compile(r"\b(?:January|March|April|May|June|August|Mai|Juli|mars|mayo)\b")
SIGNS = str.maketrans({"☺": ":)", "⟨": "(", "⟩": ")"})
THIRD_PERSON = [
    (r"^(?:I'm|I am|im) ", "{} is "),
    (r"^(?:I've|I have|ive) ", "{} has "),
    (r"^I ((?:\w+ly |just |still |also )?(?:live|work|love|like|hate|enjoy|prefer))\b", r"{} \1s"),
    (r"^I (?:don't|dont|do not) ", "{} doesn't "),
    (r"^I ((?:\w+ly |just )?(?:\w+ed|left|quit|got|went))\b", r"{} \1"),
    (r"^my ", "{}'s "),
    (r"^我(?!们)", "{}"),
]

Label = tuple[str, str] | None
Parts = list[tuple[str, Label]]


class Example(NamedTuple):
    question: str
    text: str
    values: list[tuple[int, int, str, str]]


def parse(line: str) -> tuple:
    symbols = iter(SYNTAX.findall(line.replace("\\n", "\n")))

    def choice() -> tuple:
        options: list[list] = [[]]
        for symbol in symbols:
            if symbol in (")", "]", "}"):
                break
            if symbol == "|":
                options.append([])
            elif symbol in ("(", "["):
                options[-1].append(choice() if symbol == "(" else ("maybe", choice()))
            elif symbol[0] == "{":
                mark, name = re.fullmatch(r"\{(\W?)(\w+):?", symbol).groups()
                words, (relation, usual) = choice(), LABELS[name]
                words = words if symbol.endswith(":") else parse(usual)
                options[-1].append(("value", words, (relation, EFFECTS[mark])))
            else:
                options[-1].append(("symbol", symbol))
        return ("choice", options)

    return choice()


class Grammar:
    def __init__(self, language: str, lists: dict[str, list[str]], rng: random.Random) -> None:
        self.language, self.lists, self.rng = language, lists, rng
        self.sections: dict[str, list[list]] = {}
        here = Path(__file__).parent
        files = (folder / f"{language}.txt" for folder in (here, here / "sentences"))
        for line in "".join(file.read_text("utf-8") for file in files).splitlines():
            if line.startswith("= "):
                options = self.sections.setdefault(line[2:], [])
            elif not line.startswith("#"):
                times, _, line = line.rpartition("× ")
                options += parse(line)[1] * int(times or 1)

    def draw(self, section: str) -> Parts:
        if section in NAMES:
            chance = self.rng.random()
            if chance < MASKED_SHARE:
                return [(PERSON, None)]
            if chance < MASKED_SHARE + PUBLIC_SHARE and self.lists[NAMES[section]]:
                section = NAMES[section]
        if section in self.lists:
            return [(self.rng.choice(self.lists[section]), None)]
        return self._expand(("choice", self.sections[section]))

    def words(self, section: str) -> str:
        return "".join(text for text, _ in self.draw(section))

    def _expand(self, node: tuple) -> Parts:
        kind, body = node[:2]
        if kind == "choice":
            return [part for item in self.rng.choice(body) for part in self._expand(item)]
        if kind == "maybe":
            return self._expand(body) if self.rng.random() < 0.5 else []
        if kind == "value":
            return [("".join(text for text, _ in self._expand(body)), node[2])]
        if body[0] == "$":
            return self.draw(body[1:])
        if body == "@":
            return [(self.words(self.rng.choice(("claim", "claim", "said"))), None)]
        return [(tokens.spell(TOKENS[body[1]], 1) if re.fullmatch("%[A-Z]", body) else body, None)]

    def _of_another(self) -> Parts:
        for _ in range(20):
            claim = self.words("claim")
            for pattern, wording in THIRD_PERSON:
                said, count = re.subn(pattern, wording.format(self.words("other")), claim)
                if count and not re.search(r"\b(?:I|im|me|mine)\b|.我", said):
                    return [(said, None)]
        return self.draw("decoy")

    def _clauses(self, count: int) -> Iterator[Parts]:
        of_another = False
        for kind in self.rng.choices(list(CLAUSES), list(CLAUSES.values()), k=count):
            if self.language not in PUBLIC:
                kind = {"another": "decoy", "public": "chat"}.get(kind, kind)
            parts = self._of_another() if kind == "another" else self.draw(kind)
            said = "".join(text for text, _ in parts)
            # A clause with no subject goes on about the person before it.
            of_another = kind == "another" or (of_another and not SPEAKER.search(said))
            yield [(said, None)] if of_another else parts

    def message(self) -> Parts:
        rng, chinese = self.rng, self.language == "zh"
        kind = rng.choices(("exchange", "bare", "unreal", "clauses"), (10, 1, 7, 82))[0]
        if kind != "clauses":
            return self.draw(kind)
        joints = (
            ("，", "，", "。", " ", "！")
            if chinese
            else (", ", ". ", ". ", " ", " - ", "! ", "\n", "... ")
        )
        if self.language == "en":
            joints += (" and ", " and ", " but ", " so ", ", also ", ". anyway ", ". oh and ")
        parts = [(self.words("opener") + rng.choice((joints[0], " ", ": ")), None)] * (
            rng.random() < 0.3
        )
        for n, clause in enumerate(self._clauses(rng.choices((1, 2, 3), (62, 31, 7))[0])):
            parts += [(rng.choice(joints), None)] * bool(n) + clause
        if rng.random() < 0.2:
            parts.append(
                (rng.choice((joints[0], "" if chinese else " ")) + self.words("closer"), None)
            )
        return [*parts, (rng.choice(("", "", "", "。" if chinese else ".", "!")), None)]


def _mistyped(text: str, rng: random.Random) -> str:
    def slip(word: re.Match[str]) -> str:
        if rng.random() > 0.12:
            return word[0]
        w, at = word[0], rng.randrange(1, len(word[0]) - 1)
        return (
            w[:at] + rng.choice(("", w[at] * 2)) + w[at + 1 :]
            if rng.random() < 0.6
            else w[:at] + w[at + 1] + w[at] + w[at + 2 :]
        )

    return re.sub(r"[a-z]{4,}", slip, text)


def _loosened(text: str, rng: random.Random) -> str:
    """Slip in words that change nothing, and shorten others."""
    text = re.sub(" ", lambda _: f" {rng.choice(FILLERS)} " if rng.random() < 0.05 else " ", text)
    return re.sub(r"\w+", lambda word: SHORT.get(word[0], word[0]), text)


def _overmasked(text: str, rng: random.Random) -> str:
    """The guard also takes the odd month for a person."""
    return MONTHS.sub(lambda month: PERSON if rng.random() < 0.3 else month[0], text)


def _typed(parts: Parts, rng: random.Random) -> Example:
    """As someone might type it: in lower case, with slips, or without apostrophes and accents."""
    lower, slips, plain, capital = (rng.random() < share for share in (0.4, 0.2, 0.25, 0.5))
    loose = rng.random() < 0.3
    question, text, values = "", "", []
    for words, label in parts:
        words = re.sub(r"\ban\?", rng.choice(("a", "a", "an")), words).translate(SIGNS)
        if not label:
            words = _overmasked(words, rng)
        if lower:
            words = re.sub(f"({tokens.ANY.pattern})|.", lambda m: m[1] or m[0].lower(), words)
        if plain:
            words = re.sub("['\u0300-\u036f]", "", unicodedata.normalize("NFD", words))
        if loose and not label:
            words = _loosened(words, rng)
        if slips:
            words = _mistyped(words, rng)
        if capital and not lower and (not text or text.endswith((". ", "! "))):
            words = words[:1].upper() + words[1:]
        if "¶" in words:
            asked, words = words.split("¶")
            question, text = text + asked, ""
        if label:
            values.append((len(text), len(text) + len(words), *label))
        text += words
    return Example(question, text, values)


def _public(folder: Path, names: tuple[str, ...]) -> dict[str, list[str]]:
    """Sentences with no fact, places and organisations."""
    kinds = {"location": "place", "LOC": "place", "GPE.NAM": "place"}
    kinds |= {"corporation": "organisation", "ORG": "organisation"}
    lists: dict[str, list[str]] = {"public": [], "place": [], "organisation": []}
    for name in names:
        for line in (folder / f"{name}.jsonl").read_text("utf-8").split("\n")[:-1]:
            row = json.loads(line)
            text = row["text"]
            for span in sorted(row["spans"], key=lambda span: -span["start"]):
                words = text[span["start"] : span["end"]]
                if span["type"] in kinds and re.fullmatch(r"[^\W\d_a-z][^\W\d_]+(?: \w+)?", words):
                    lists[kinds[span["type"]]].append(words)
                elif span["type"].upper() in ("PER", "PERSON", "PER.NAM"):
                    text = text[: span["start"]] + PERSON + text[span["end"] :]
            if len(text.encode()) < 100 and not MAY_STATE.search(text) and "http" not in text:
                lists["public"].append(text.replace("¶", ""))
    return {name: sorted(set(found)) for name, found in lists.items()}


def examples(folder: Path, count: int, seed: int) -> Iterator[Example]:
    rng = random.Random(seed)
    lists = {language: _public(folder, names) for language, names in PUBLIC.items()}
    names = {name: lists["en"][name] for name in ("place", "organisation")}
    years = {"years": [str(n) for n in range(16, 90)]}
    grammars = [Grammar(code, lists.get(code, names) | years, rng) for code in SHARES]
    for grammar in rng.choices(grammars, list(SHARES.values()), k=count):
        yield _typed(grammar.message(), rng)
