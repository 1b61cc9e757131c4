"""A fact as the guard reads it: its value inside a sentence, which is then taken off again."""

from dataclasses import dataclass

from twincore.operations.memory import relations
from twincore_guard import Content, Masked


@dataclass(frozen=True)
class FactSentence:
    subject: str
    relation: str
    value: str

    @property
    def content(self) -> Content:
        before, after = relations.sentence_around(self.relation, self.value)
        return Content(self.subject, metadata={self.relation: before + self.value + after})

    def bare(self, masked: Masked) -> Masked:
        return masked.trimmed(*relations.sentence_around(self.relation, self.value))
