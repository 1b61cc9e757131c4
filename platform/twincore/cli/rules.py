"""Linting and reviewing the routing table."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from twincore.cli import inputs, output
from twincore.cli.session import Session, User, command
from twincore.schemas import routes
from twincore.schemas.fields import MAX_TEXT_BYTES
from twincore.schemas.rules import Proposal

app = typer.Typer(help="Lint and review the routing table.", no_args_is_help=True)
Reason = Annotated[str, typer.Option(help="Why the table should change.")]


@command(app)
def lint(session: Session, file: Path) -> None:
    """Check a table. This needs no data directory."""
    import twincore_routing

    problems = twincore_routing.lint(inputs.read_text(file, MAX_TEXT_BYTES))
    passes = all(problem.severity != "error" for problem in problems)
    lines = [f"{file}:{one.line}: {one.severity}: {one.message}" for one in problems]
    result = {"ok": passes, "problems": [asdict(problem) for problem in problems]}
    session.show(result, "\n".join([*lines, "The table passes."] if passes else lines))
    if not passes:
        raise typer.Exit(1)


@command(app)
def schema(session: Session) -> None:
    """Print the JSON Schema of a table, for an editor."""
    import twincore_routing

    output.raw(json.dumps(twincore_routing.json_schema(), indent=2) + "\n")


@command(app)
def show(session: Session) -> None:
    """Print the table in force."""
    rules = session.call(routes.RULES)
    session.show(rules, lambda: output.raw(rules.table))


@command(app, "try")
def try_request(
    session: Session,
    operation: Literal["write", "recall"],
    text: str,
    user: User = None,
    kind: str | None = None,
    intent: str | None = None,
    purpose: str | None = None,
    role: Annotated[list[str] | None, typer.Option(help="Try it as a key with this role.")] = None,
    proposal: Annotated[str | None, typer.Option(help="Try this proposal's table.")] = None,
) -> None:
    """Show what would be masked and which rule would decide. Nothing is stored."""
    asked = {"operation": operation, "text" if operation == "write" else "query": text}
    labels = {"user_id": user, "kind": kind, "intent": intent, "purpose": purpose}
    routed = session.call(routes.ROUTE, {**asked, **labels, "roles": role, "proposal": proposal})
    session.fields(routed, **routed.model_dump(exclude={"findings"}))


def _show(session: Session, proposal: Proposal) -> None:
    if session.json:
        output.json_line(proposal)
        return
    approved = sum(review.approved for review in proposal.reviews)
    about = proposal.model_dump(include={"id", "status", "author", "reason", "digest"})
    output.fields(**about, approvals=f"{approved} of {proposal.approvals_needed}")
    output.say("\nChanges", "bold")
    for change in proposal.diff:
        flag = "WEAKENS PRIVACY: " if change.weakens else ""
        output.say(f"- {flag}{change.text}", "red" if flag else "")
    for warning in proposal.warnings:
        output.say(warning, "yellow")
    impact = proposal.impact
    output.say("\nImpact", "bold")
    output.say(
        f"Of {impact.requests:,} recent requests, {impact.changed:,} would go elsewhere, and for "
        f"{impact.unknown:,} the replay cannot tell."
    )
    for move in impact.moves:
        output.say(f"- {move.count:,} from {move.before} to {move.after}")
    output.say("\n".join(impact.limits), "dim")
    if stored := impact.stored:
        output.say("\nWhat is already stored", "bold")
        output.fields(
            counted=stored.counted_at,
            expire_sooner=f"{stored.shortened:,}",
            destroyed_at_once=f"{stored.at_once:,}",
            kept_by_a_hold_or_restriction=stored.held,
            under_a_rule_that_is_gone=stored.unreached,
        )
    for review in proposal.reviews:
        verdict = "Approved" if review.approved else "Rejected"
        output.say(f"\n{verdict} by {review.reviewer}. {review.comment or ''}")
    for review in proposal.lapsed:
        output.say(f"\nThe approval by {review.reviewer} has lapsed, and does not count.")


@command(app)
def propose(
    session: Session,
    file: Path,
    reason: Reason,
    apply_to_stored: Annotated[
        bool, typer.Option("--apply-to-stored", help="Its retention also reaches what is stored.")
    ] = False,
) -> None:
    """Propose a new table, and see its diff and its impact."""
    table = inputs.read_text(file, MAX_TEXT_BYTES)
    asked = {"table": table, "reason": reason, "apply_to_stored": apply_to_stored}
    _show(session, session.call(routes.PROPOSE, asked))


@command(app)
def rollback(session: Session, version: int, reason: Reason) -> None:
    """Propose going back to an earlier version."""
    _show(session, session.call(routes.ROLLBACK, {"version": version, "reason": reason}))


@command(app)
def proposals(session: Session) -> None:
    """List the proposals."""
    page = session.call(routes.PROPOSALS)
    rows = [(one.id, one.status, one.author, one.reason) for one in page]
    session.table(page, ("id", "status", "author", "reason"), rows)


@command(app)
def inspect(session: Session, id: str) -> None:
    """Show a proposal's diff, impact and reviews."""
    _show(session, session.call(routes.PROPOSAL, {"id": id}))


@command(app)
def approve(
    session: Session,
    id: str,
    comment: str | None = None,
    digest: Annotated[str | None, typer.Option(help="Refuse unless it has this digest.")] = None,
) -> None:
    """Approve someone else's proposal. Set TWINCORE_KEY to act under your own name."""
    proposal = session.call(routes.APPROVE, {"id": id, "comment": comment, "digest": digest})
    ready = "It can be activated." if proposal.status == "approved" else "It needs more approvals."
    session.show(proposal, f"Approved. {ready}")


@command(app)
def reject(session: Session, id: str, comment: Annotated[str, typer.Option(help="Why.")]) -> None:
    """Reject a proposal."""
    session.show(session.call(routes.REJECT, {"id": id, "comment": comment}), "Rejected.")


@command(app)
def activate(session: Session, id: str) -> None:
    """Put an approved proposal in force."""
    rules = session.call(routes.ACTIVATE, {"id": id})
    session.show(rules, f"Version {rules.version} is in force.")


@command(app)
def history(session: Session) -> None:
    """List every version, with who wrote and who approved it."""
    page = session.call(routes.HISTORY)
    columns = ("version", "digest", "activated", "author", "approved by", "activated by")
    rows = [
        (
            *(one.version, one.digest[:12], one.activated_at, one.author or "(shipped)"),
            *(one.approved_by, one.activated_by),
        )
        for one in page
    ]
    session.table(page, columns, rows)
