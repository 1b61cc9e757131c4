"""Check that the table has a rule for published documents, before any is masked for good."""

import textwrap

import yaml

import twincore_routing
from twincore.errors import Forbidden
from twincore.interfaces.client.transport import Transport
from twincore.schemas import routes

KIND = "published"

# A curator may not read the table, but may ask what it would do. One probe for each type, since
# a table may refuse any text that holds one of them.
_PROBES = (
    "Write to help@example.com",
    "Call us on +44 20 7946 0018",
    "My name is Maria Schneider",
    "Our address is 12 Station Road, Leeds LS1 4DY",
    "Pay to IBAN GB82 WEST 1234 5698 7654 32",
    "Follow me on Twitter: @example_help",
)


def require_rule(transport: Transport) -> None:
    """Raises `Forbidden`, with the rule to propose, if the kind would keep nothing in clear."""
    for text in _PROBES:
        plain, published = (
            transport.call(routes.ROUTE, {"operation": "write", "text": text, "kind": kind})
            for kind in (None, KIND)
        )
        if published.refusal == "role_required":
            raise Forbidden(published.reason, code=published.refusal)
        if published.core and len(published.findings) < len(plain.findings):
            return
    rules = yaml.safe_load(twincore_routing.default_table())["rules"]
    rule = [rule for rule in rules if rule.get("keep")]
    shown = yaml.safe_dump(rule, sort_keys=False, default_flow_style=None, width=200)
    raise Forbidden(
        "No rule of the table in force keeps anything in a published document, so its names and "
        "contact details would be masked for good. Nothing was imported. Add this under `rules`, "
        "above the rule for other writes with no user, and use `twincore rules propose`:\n\n"
        + textwrap.indent(shown, "  "),
        code="no_published_rule",
    )
