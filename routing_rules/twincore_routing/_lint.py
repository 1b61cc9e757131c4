"""From text to a Table, through every check."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from twincore_routing import _policy, _shape, _workflow_lint, _yaml
from twincore_routing._decision import Traits
from twincore_routing._message import Message, either, sentences
from twincore_routing._problems import Problem, TableError, duplicate_ids
from twincore_routing._reach import Reach
from twincore_routing._rule import FOR_RECALLS, FOR_WRITES, Rule, breach, exposure
from twincore_routing._schema import RequestSpec
from twincore_routing._table import Table
from twincore_routing._vocabulary import ANY, NEVER_STORED
from twincore_routing._yaml import Source

MAX_PROBLEMS = 100
_USUAL_IMPORTANCE = 0.5

_SCOPES = {
    "user": Message("add `user: true` under `when`"),
    "system": Message("give it `user: false` or `operation: recall` under `when`"),
    "both": Message("give it `operation: recall` and `user: true` under `when`"),
}


def lint(text: str) -> list[Problem]:
    """The table's errors and warnings, by line."""
    return _examine(text)[1]


@lru_cache(4)
def parse(text: str) -> Table:
    """The table, ready to decide. Raises TableError unless lint finds no error."""
    table, problems = _examine(text)
    if table is None:
        raise TableError(problems)
    return table


def _examine(text: str) -> tuple[Table | None, list[Problem]]:
    try:
        source = _yaml.load(text)
        document = _shape.validate(source)
    except TableError as error:
        return None, _in_order(list(error.problems))
    table = Table(text, document)
    types = set(table.guard.types)
    ids = ((rule.id, source.line_of("rules", n, "id")) for n, rule in enumerate(table.rules))
    problems = [*_policy.check(document.guard, source, types), *duplicate_ids(ids)]
    for rule, part in zip(table.rules, source.parts["rules"].parts.values(), strict=True):
        problems += _check_conditions(rule, part, types)
        problems += _check_outcome(rule, part)
        problems += _check_keep(rule, part, table)
        problems += _check_what_leaves(rule, part, table)
    problems += _shadowed(table, source)
    problems += _workflow_lint.check(document.workflows, source)
    problems += _failed_examples(table, source, types)
    failed = any(problem.severity == "error" for problem in problems)
    return None if failed else table, _in_order(problems)


def _in_order(problems: list[Problem]) -> list[Problem]:
    errors_first = sorted(dict.fromkeys(problems), key=lambda p: (p.severity != "error", p.line))
    return sorted(errors_first[:MAX_PROBLEMS], key=lambda problem: problem.line)


def _check_conditions(rule: Rule, source: Source, types: set[str]) -> Iterator[Problem]:
    for n, type in enumerate(rule.spec.when.pii):
        if type != ANY and type not in types:
            yield Problem(source.line_of("when", "pii", n), _policy.unknown_type(type, types))
    for n, keyword in enumerate(rule.spec.when.keywords):
        line = source.line_of("when", "keywords", n)
        if not any(map(str.isalnum, keyword)):
            yield Problem(line, Message("a keyword needs at least one letter or digit"))
        elif any(mark in keyword for mark in "，、；,;|"):
            message = Message(
                "this is one keyword, punctuation included: list several as [one, two]"
            )
            yield Problem(line, message, "warning")
        elif any(mark in keyword for mark in "*<"):
            message = Message(
                "keywords are literal, and match no wildcard or token: for a type, use `pii`"
            )
            yield Problem(line, message, "warning")


def _check_outcome(rule: Rule, source: Source) -> Iterator[Problem]:
    spec, when = rule.spec, rule.when
    if (spec.core is None) == (spec.refuse is None):
        yield Problem(
            source.line,
            Message("rule %(id)s needs either `core` or `refuse`, and not both", id=rule.id),
        )
        return
    if spec.core is None:
        if not (spec.refuse or "").strip():
            yield Problem(
                source.line_of("refuse"), Message("`refuse` must give the caller a reason")
            )
        for field in (*FOR_WRITES, "legal_basis", "join"):
            if getattr(spec, field):
                yield Problem(
                    source.line_of(field),
                    Message("`%(field)s` has no effect on a refusal", field=field),
                )
        return

    # Each rule has to be safe by itself, so that no reordering can make it unsafe.
    harms = {breach(spec.core, *scope) for scope in product(when.operations, when.users)}
    for harm in sorted(filter(None, harms)):
        yield Problem(
            source.line_of("core"),
            Message(
                "rule %(id)s could %(harm)s: %(value)s",
                id=rule.id,
                harm=harm,
                value=_SCOPES[spec.core],
            ),
        )

    yield from _tier_problems(rule, source)
    if spec.join and spec.core != "both":
        yield Problem(source.line_of("join"), Message("`join` needs `core: both`"))
    if "write" not in when.operations:
        for field in FOR_WRITES:
            if getattr(spec, field):
                message = Message(
                    "`%(field)s` has no effect on a recall: set it on the rule for the write",
                    field=field,
                )
                yield Problem(source.line_of(field), message)
    elif spec.core == "user":
        for field in ("retention_days", "legal_basis"):
            if getattr(spec, field) is None:
                message = Message(
                    "rule %(id)s stores a user's data with no `%(field)s`", id=rule.id, field=field
                )
                yield Problem(source.line, message, "warning")


def _check_keep(rule: Rule, source: Source, table: Table) -> Iterator[Problem]:
    if rule.outcome.keep and True in rule.when.users:
        message = Message(
            "rule %(id)s could keep a user's data in clear: `keep` needs `user: false` "
            "under `when`",
            id=rule.id,
        )
        yield Problem(source.line_of("keep"), message)
    for n, type in enumerate(rule.spec.keep):
        line = source.line_of("keep", n)
        if type not in table.guard.types:
            yield Problem(line, _policy.unknown_type(type, set(table.guard.types)))
        elif harm := exposure([type], has_user=False):
            yield Problem(
                line,
                Message("rule %(id)s would %(harm)s, which no table may do", id=rule.id, harm=harm),
            )
        elif table.guard.action(type) == "refuse":
            message = Message(
                "the guard refuses %(type)s before any rule is read, so it is never kept", type=type
            )
            yield Problem(line, message, "warning")


def _check_what_leaves(rule: Rule, source: Source, table: Table) -> Iterator[Problem]:
    spec, types = rule.spec, set(table.guard.types)
    for field in filter(spec.model_fields_set.__contains__, FOR_RECALLS):
        line = source.line_of(field)
        if spec.core is None:
            yield Problem(line, Message("`%(field)s` has no effect on a refusal", field=field))
        elif "recall" not in rule.when.operations:
            yield Problem(
                line,
                Message(
                    "`%(field)s` has no effect on a write: set it on the recall's rule", field=field
                ),
            )
        elif True not in rule.when.users:
            yield Problem(line, Message("`%(field)s` has no effect with no user", field=field))
    for n, type in enumerate(spec.reveal or ()):
        line = source.line_of("reveal", n)
        if type not in types:
            yield Problem(line, _policy.unknown_type(type, types))
        elif type in NEVER_STORED:
            yield Problem(
                line,
                Message("%(type)s is in no vault, so it is never revealed", type=type),
                "warning",
            )
    if spec.fill_tools and (spec.reveal == [] or not spec.upstream):
        message = Message("`fill_tools` has no effect where nothing is revealed or sent upstream")
        yield Problem(source.line_of("fill_tools"), message, "warning")


def _shadowed(table: Table, source: Source) -> Iterator[Problem]:
    reach = Reach([rule.when for rule in table.rules])
    for n, rule in enumerate(table.rules):
        if reach.possible([n], avoiding=(1 << n) - 1):
            continue
        alone = next(([m] for m in range(n) if not reach.possible([n], 1 << m)), None)
        culprits = alone or [m for m in range(n) if reach.possible([n, m], 0)][:5]
        names = either(
            Message("%(id)s (line %(line)s)", id=table.rules[m].id, line=source.line_of("rules", m))
            for m in culprits
        )
        yield Problem(
            source.line_of("rules", n),
            Message(
                "rule %(id)s is shadowed: an earlier rule, such as %(names)s, takes every "
                "request that it matches. Move it up, or remove it",
                id=rule.id,
                names=names,
            ),
        )


def _failed_examples(table: Table, source: Source, types: set[str]) -> Iterator[Problem]:
    ids = {rule.id for rule in table.rules}
    for n, example in enumerate(table.examples):
        for type in sorted(set(example.request.pii) - types):
            line = source.line_of("examples", n, "request", "pii")
            yield Problem(line, _policy.unknown_type(type, types))
        line = source.line_of("examples", n, "rule")
        decided = table.decide(_traits(example.request)).rule
        if example.rule is not None and example.rule not in ids:
            hint = _shape.suggestion(example.rule, sorted(ids))
            yield Problem(
                line,
                sentences(
                    Message(
                        "example %(value)s expects a rule that is not in the table.", value=n + 1
                    ),
                    hint,
                ),
            )
        elif decided != example.rule:
            expected, got = (
                Message("rule %(id)s", id=id) if id else Message("no rule")
                for id in (example.rule, decided)
            )
            yield Problem(
                line,
                Message(
                    "example %(value)s fails: it expects %(expected)s, but %(got)s matches",
                    value=n + 1,
                    expected=expected,
                    got=got,
                ),
            )


def _traits(request: RequestSpec) -> Traits:
    # A write always has a kind by the time it is routed, so an example gets the same default.
    default_kind = "message" if request.user else "knowledge"
    return Traits(
        operation=request.operation,
        has_user=request.user,
        kind=request.kind or (default_kind if request.operation == "write" else None),
        intent=request.intent,
        roles=frozenset(request.role),
        purpose=request.purpose,
        pii=frozenset(request.pii),
        categories=frozenset(request.category),
        text=request.text,
    )


def _tier_problems(rule: Rule, source: Source) -> Iterator[Problem]:
    tiers, kept = rule.outcome.tiers, rule.spec.retention_days
    days, importance = tiers.cold_after_days, tiers.warm_importance
    if days and rule.spec.core != "user":
        message = Message("`cold_after_days` needs `core: user`: system memory never goes cold")
        yield Problem(source.line_of("tiers", "cold_after_days"), message)
    elif days and kept and days >= kept:
        message = Message("memories expire before `cold_after_days` is over, so none goes cold")
        yield Problem(source.line_of("tiers", "cold_after_days"), message, "warning")
    if importance and not days:
        message = Message("`warm_importance` needs `cold_after_days`")
        yield Problem(source.line_of("tiers", "warm_importance"), message)
    elif importance and importance <= _USUAL_IMPORTANCE:
        message = Message("a memory's importance is 0.5 unless it is set, so most will stay warm")
        yield Problem(source.line_of("tiers", "warm_importance"), message, "warning")
