"""Searching system memory for the names and contact details that a rule kept in clear there."""

from dataclasses import replace
from itertools import chain

from twincore.engine import ranking
from twincore.operations.memory.read import Reading
from twincore.schemas.memories import Recall
from twincore.storage.owner import Owner
from twincore_guard import tokens

_MAX_TERMS = 32


def asked_of(owner: Owner, reading: Reading, question: ranking.Question) -> ranking.Question:
    """For system memory, the query's values of the kept types are keywords, in place of tokens.

    They may be a user's own, so no embedder reads them, and the core gets only keyed hashes.
    """
    request, masked, kept = reading.request, reading.masked, reading.service.rules.table.kept
    if owner.subject or not (masked and isinstance(request, Recall)):
        return question
    found = (one for one in masked.findings if one.field == "text" and one.type in kept)
    values = [ranking.terms(request.query[one.start : one.end]) for one in found][-_MAX_TERMS:]
    if not (words := list(dict.fromkeys(chain(*values)))[-_MAX_TERMS:]):
        return question
    # A token brings terms such as "email address", which would favour what was masked.
    said = set(ranking.terms(tokens.ANY.sub(" ", masked.text)))
    others = (term for term in question.terms if term in said)
    whole = tuple(frozenset(value) for value in values if value)
    return replace(question, terms=tuple(dict.fromkeys([*words, *others])), values=whole)
