"""What the ranker sees of each candidate. A feature is named `signal.detail`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore.engine.ranking._corpus import Layout
from twincore.engine.ranking._cues import name_code
from twincore.engine.ranking._evidence import Evidence, Floats, Rows, rarity, run_starts
from twincore.engine.ranking._hints import speakers, times
from twincore.engine.ranking._question import Question
from twincore_guard.tokens import ANY

# These describe a memory by itself, and are all that a standalone fact is ranked on.
OWN = (
    "meaning.own",
    "keywords.own",
    "keywords.tokens",
    "speaker.named",
    "speaker.role",
    "time.inside",
    "time.after",
    "keywords.lookup",
    "time.dated",
    "time.latest",
)
# These only mean something for a turn in a conversation.
AROUND = (
    "context.question_keywords",
    "context.question_meaning",
    "context.earlier_meaning",
    "context.best_keywords",
    "context.best_meaning",
    "context.window",
    "context.wide_window",
    "context.wide_window_for_list",
    "context.next_meaning",
    "context.next_keywords",
    "context.reply_meaning",
    "context.reply_keywords",
    "session.keywords",
    "session.first_mention",
    "session.keywords_for_list",
    "shape.turn",
    "shape.ends_asking",
    "shape.dated",
    "shape.recounts",
    "shape.counts",
    "shape.proper_names",
    "shape.names_when_asked",
    "shape.opening",
    "shape.passages",
    "speaker.at_length",
    "speaker.with_meaning",
    "speaker.further_reply",
    "time.at_length",
    "meaning.with_keywords",
)

_CANDIDATES = 160
_REACH = 6
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_CLOSE = slice(_REACH - 2, _REACH + 3)
_FADE = np.array([0.7, 0.8, 1, 0.6, 0.5], np.float32)[:, None, None]
_CONTEXT_TERMS = 24
# The best of many passages is a good match by chance, but the chance levels off.
_MANY_PASSAGES = 12
# A turn of this `Shape.length`, about 120 letters, holds more than a bare question.
_TELLS_TOO = 0.75


@dataclass(frozen=True, eq=False)
class Candidates:
    rows: Rows
    # A line for each name in OWN and in AROUND, a column for each row.
    own: Floats
    around: Floats
    # From 0, a standalone fact, to 1, a turn in a conversation.
    talk: Floats
    # Each row's thread, if the query asks for a list.
    threads: Rows | None


def candidates(layout: Layout, question: Question, evidence: Evidence, limit: int) -> Candidates:
    named, role = speakers(layout, question)
    inside, after = times(layout, question)
    mentions = _mentions(layout, question, evidence)
    hints = named + role + 1.5 * inside + 0.5 * (after + mentions)
    rows = _shortlist(layout, evidence, hints, max(_CANDIDATES, limit))
    records = layout.records.take(rows)
    columns = (evidence.meaning, evidence.keywords, mentions, named, role, inside, after)
    own = np.zeros((len(OWN), len(rows)), np.float32)
    for line, column in enumerate(columns):
        own[line] = column[rows]
    if question.is_lookup:
        share = np.bincount(evidence.row, evidence.idf[evidence.term] ** 2, layout.size)
        own[-3] = share[rows] ** 2
    if question.asks_when:
        own[-2] = records["dated"]
    if question.asks_latest:
        own[-1] = -_superseded(records, own[0] + 4 * own[1])

    talk = _talk(layout, evidence.meaning)[rows]
    around = np.zeros((len(AROUND), len(rows)), np.float32)
    if talk.any():
        context, session = _context(layout, evidence, rows), _session(layout, evidence, rows)
        names, length = records["proper_names"] / 2, records["length"]
        # People tell an assistant about themselves in the course of asking it for something.
        prompts = _next(layout, rows, layout.machine) & ~layout.machine[rows]
        following = [_next(layout, rows, column) for column in columns[:2]]
        wants_user = role.max(where=~layout.machine, initial=0)
        around[:] = (
            *context,
            context[-1] * question.asks_many,
            *following,
            *(column * prompts * role[rows] for column in following),
            *session,
            session[0] * question.asks_many,
            np.ones(len(rows)),
            records["ends_asking"] & ~(prompts & (length > _TELLS_TOO)),
            records["dated"],
            records["recounts"],
            records["counts"],
            names,
            names * question.asks_name,
            2 / (2 + rows - layout.starts[layout.thread[rows]]),
            np.log(np.minimum(records["passages"], _MANY_PASSAGES)),
            length * (named + role)[rows],
            own[0] * (named + role)[rows],
            _further_replies(layout.machine[rows], own[0] + 4 * own[1]) * wants_user,
            length * inside[rows],
            own[0] * own[1],
        )
    return Candidates(rows, own, around, talk, layout.thread[rows] if question.asks_many else None)


def _next(layout: Layout, rows: Rows, column: NDArray[Any]) -> NDArray[Any]:
    """The value for the turn after each row, or zero at the end of a thread."""
    after = (rows + 1) % layout.size
    return np.asarray(column[after] * layout.linked[after])


def _further_replies(machine: NDArray[np.bool_], match: Floats) -> Floats:
    """Grows with how many of an assistant's turns match better. It repeats itself at length."""
    replies = np.flatnonzero(machine)
    better = np.zeros(len(machine), np.float32)
    better[replies] = np.searchsorted(np.sort(-match[replies]), -match[replies])
    return np.log1p(better)


def _superseded(records: NDArray[Any], match: Floats) -> Floats:
    """Near 1 where a newer row matches about as well as the best. Poor ones replace nothing."""
    newest_first = np.lexsort((records["order"], records["time"]))[::-1]
    rival = np.exp(-(((match.max() - match[newest_first]) / 2) ** 2))
    newer = np.zeros(len(match), np.float32)
    newer[newest_first[1:]] = np.maximum.accumulate(rival)[:-1]
    return newer


def _mentions(layout: Layout, question: Question, evidence: Evidence) -> Floats:
    """The share of the query's tokens and values that each row holds, speakers' names aside.

    A name that half of the memories hold is no rare term, yet it rules out the other half.
    """
    sought = np.array(
        [bool(ANY.match(t)) and not layout.takes_part(name_code(t)) for t in question.terms]
    )
    if not (count := sought.sum() + len(question.values)):
        return np.zeros(layout.size, np.float32)

    def holding(wanted: NDArray[np.bool_]) -> Rows:
        return np.bincount(evidence.row[wanted[evidence.term]], minlength=layout.size)

    held = holding(sought)
    for value in question.values:
        held += holding(np.array([term in value for term in question.terms])) == len(value)
    return np.asarray(held / count, np.float32)


def _shortlist(layout: Layout, evidence: Evidence, hints: Floats, count: int) -> Rows:
    """The rows worth scoring in full, by a rough score that lets neighbours in."""
    if layout.size <= count:
        return np.arange(layout.size)
    own = evidence.meaning + 5 * evidence.keywords
    spread, links = own, layout.linked[1:] * np.float32(0.7)
    for _ in range(2):
        wider = spread.copy()
        np.maximum(wider[1:], spread[:-1] * links, out=wider[1:])
        np.maximum(wider[:-1], spread[1:] * links, out=wider[:-1])
        spread = wider
    rough = own + 2 * spread + 4 * hints + evidence.similarity / 8
    # A plain partition is slow on the many ties of a large scope; a sort is vectorised.
    least = np.sort(rough)[-count]
    above = np.flatnonzero(rough > least)
    return np.concatenate([above, np.flatnonzero(rough == least)[len(above) - count :]])


def _talk(layout: Layout, meaning: Floats) -> Floats:
    """Where speakers do not show a dialogue, judge whether order carries meaning.

    It does if some memories, but not all, are questions, or if neighbours resemble the query
    together more than chance would have it. Facts stored one after another do neither.
    """
    talk = layout.dialogue.astype(np.float32)
    if layout.unsure is None:
        return talk
    degree = min((layout.asking_share - 0.05) / 0.1, (0.9 - layout.asking_share) / 0.2)
    pairs = np.flatnonzero(layout.linked & layout.unsure) if degree < 1 else ()
    if len(pairs) >= 24:
        centred = meaning - meaning[pairs].mean()
        later, earlier = centred[pairs], centred[np.subtract(pairs, 1)]
        correlation = float(later @ earlier) / (float(later @ later) or 1)
        degree = max(degree, (correlation - 0.05 - 2 / math.sqrt(len(pairs))) / 0.1)
    talk[layout.unsure] = min(max(degree, 0), 1)
    return talk


def _context(layout: Layout, evidence: Evidence, rows: Rows) -> tuple[Floats, ...]:
    """What the turns around each row match."""
    near = _OFFSETS[:, None] + rows
    within = np.minimum(np.maximum(near, 0), layout.size - 1)
    valid = (near == within) & (layout.thread[within] == layout.thread[rows])
    meaning = evidence.meaning[within[_CLOSE]] * valid[_CLOSE]
    replies = layout.records["asks"][within[_REACH - 1]] & valid[_REACH - 1]

    # A table of term weights, with a line for each row that holds a term and line 0 for the rest.
    held = np.flatnonzero(np.bincount(evidence.term))
    chosen = held[np.argsort(-evidence.idf[held], kind="stable")[:_CONTEXT_TERMS]]
    column = np.full(len(evidence.idf), len(chosen))
    column[chosen] = np.arange(len(chosen))
    line = np.zeros(layout.size, np.intp)
    line[evidence.row] = np.arange(1, len(evidence.row) + 1)
    table = np.zeros((len(evidence.row) + 1, len(chosen) + 1), np.float32)
    table[line[evidence.row], column[evidence.term]] = evidence.weight
    weights = table.take(line[within] * valid, axis=0)
    idf = np.append(evidence.idf[chosen], np.float32(0))
    return (
        evidence.keywords[within[_REACH - 1]] * replies,
        meaning[1] * replies,
        meaning[0],
        (weights[_CLOSE] * _FADE).max(axis=0) @ idf,
        meaning.max(axis=0),
        _saturate(weights[_CLOSE].sum(axis=0)) @ idf,
        _saturate(weights.sum(axis=0)) @ idf,
    )


def _session(layout: Layout, evidence: Evidence, rows: Rows) -> tuple[NDArray[Any], ...]:
    """What each row's thread matches as one document, and which terms the row brings up."""
    threads, mine = len(layout.starts), layout.thread[rows]
    thread = layout.thread[evidence.row]
    first = np.flatnonzero(run_starts(evidence.term, thread))
    term = evidence.term[first]
    idf = rarity(np.bincount(term, minlength=len(evidence.idf)).astype(np.float32), threads)
    scores = idf[term] * _saturate(np.add.reduceat(evidence.weight, first))
    return (
        np.bincount(thread[first], scores, threads)[mine] / (math.sqrt(idf @ idf) or 1),
        np.bincount(evidence.row[first], evidence.idf[term], layout.size)[rows],
    )


def _saturate(weight: Floats) -> Floats:
    return weight * 2.2 / (weight + 1.2)
