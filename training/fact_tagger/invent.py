"""Labelled messages, drawn from the grammars in this folder and from public text.

A grammar has sections, `= name`, with a choice on each line. In a line, `a|b` is a choice, `(...)`
a group, `[...]` optional, and `$name` a section. `%P`, `%T`, `%E`, `%A` and `%B` are the tokens of
a person, a phone, an email, an address and a birth date. `{home}` is a labelled value, and
`{home:words}` gives its words. A mark before the label is the effect: `>` replaces, `+` adds,
`-` ends, `!` ends every value and `?` doubts. `@` is a claim without its labels, and `¶` ends the
assistant's question.
"""

import json
import random
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SHARES = {"en": 0.55, "zh": 0.24, "de": 0.07, "fr": 0.07, "es": 0.07}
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
        for line in Path(__file__).with_name(f"{language}.txt").read_text("utf-8").splitlines():
            if line.startswith("= "):
                options = self.sections[line[2:]] = []
            elif not line.startswith("#"):
                options += parse(line)[1]

    def draw(self, section: str) -> Parts:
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
            return [(self.words("claim"), None)]
        return [(f"<{TOKENS[body[1]]}_1>" if re.fullmatch("%[A-Z]", body) else body, None)]

    def _of_another(self) -> Parts:
        for _ in range(20):
            claim = self.words("claim")
            for pattern, wording in THIRD_PERSON:
                said, count = re.subn(pattern, wording.format(self.words("other")), claim)
                if count and not re.search(r"\b(?:I|im|me|mine)\b|.我", said):
                    return [(said, None)]
        return self.draw("decoy")

    def _clauses(self, count: int) -> Iterator[Parts]:
        kinds = ("claim", "decoy", "another", "chat", "public")
        of_another = False
        for kind in self.rng.choices(kinds, (54, 18, 10, 9, 9), k=count):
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
            joints += (" and ", " and ", " but ", " so ", ", also ")
        parts = [(self.words("opener") + rng.choice((joints[0], " ")), None)] * (rng.random() < 0.3)
        for n, clause in enumerate(self._clauses(rng.choices((1, 2, 3), (52, 36, 12))[0])):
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


def _typed(parts: Parts, rng: random.Random) -> Example:
    """As someone might type it: in lower case, with slips, or without apostrophes and accents."""
    lower, slips, plain, capital = (rng.random() < share for share in (0.4, 0.2, 0.25, 0.5))
    question, text, values = "", "", []
    for words, label in parts:
        words = re.sub(r"\ban\?", rng.choice(("a", "a", "an")), words).replace("☺", ":)")
        if lower:
            words = re.sub(
                r"<\w+>|[^<]+", lambda m: m[0] if m[0][0] == "<" else m[0].lower(), words
            )
        if plain:
            words = re.sub("['\u0300-\u036f]", "", unicodedata.normalize("NFD", words))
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
                    text = f"{text[: span['start']]}<PERSON_1>{text[span['end'] :]}"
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
