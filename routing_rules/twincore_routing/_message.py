"""Sentences that keep their structure, so that a front end can say them in another language."""

from collections.abc import Callable, Iterable
from typing import Self

# Gives a template in the other language, and the name there of a `Term` of some kind.
Say = Callable[[str], str]
Label = Callable[[str, str], str]


class Message(str):
    """English text that remembers its template and what filled it. A template is a literal."""

    template: str
    values: dict[str, object]

    def __new__(cls, template: str, /, **values: object) -> Self:
        message = super().__new__(cls, template % values)
        message.template, message.values = template, values
        return message

    def __deepcopy__(self, _: object) -> Self:
        return self

    def translated(self, say: Say, label: Label) -> str:
        said = {name: _translated(value, say, label) for name, value in self.values.items()}
        return say(self.template) % said


class Term(Message):
    """One of the table's own words, such as a type, that people may know by another name."""

    kind: str

    def __new__(cls, word: str, kind: str) -> Self:
        term = str.__new__(cls, word)
        term.kind = kind
        return term

    def translated(self, say: Say, label: Label) -> str:
        return label(str(self), self.kind)


class Series(Message):
    """Any number of parts, with what its template has between two blanks between each pair."""

    parts: tuple[str, ...]

    def __new__(cls, template: str, parts: Iterable[str]) -> Self:
        parts = tuple(parts)
        series = str.__new__(cls, _between(template).join(parts))
        series.template, series.parts = template, parts
        return series

    def translated(self, say: Say, label: Label) -> str:
        said = (str(_translated(part, say, label)) for part in self.parts)
        return _between(say(self.template)).join(said)


def _between(template: str) -> str:
    return template[template.index(")s") + 2 : template.rindex("%(")]


def _translated(value: object, say: Say, label: Label) -> object:
    return value.translated(say, label) if isinstance(value, Message) else value


def listed(words: Iterable[str]) -> Message:
    return Series("%(item)s, %(next)s", words)


def either(words: Iterable[str]) -> Message:
    *rest, last = words
    return Message("%(some)s or %(last)s", some=listed(rest), last=last) if rest else listed([last])


def sentences(*parts: str) -> Message:
    return Series("%(sentence)s %(next)s", filter(None, parts))
