"""The service names a field as the API does. A person knows it by its label on the form."""

from twincore.errors import TwincoreError

FIELDS = {
    "user_id": "User id",
    "contact": "Email address",
    "reference": "Reference",
    "note": "Note",
    "query": "Search",
    "containing": "Search",
    "type": "Request",
    "purpose": "Purpose",
    "purposes": "Purposes",
    "reason": "Reason",
    "comment": "Comment",
    "text": "Text",
    "table": "Routing table",
    "received_at": "Request received on",
    "to": "Name on the letter",
    "name": "Organisation",
    "address": "Postal address",
    "data_protection_officer": "Data protection officer",
    "representative": "Representative or joint controller",
    "authority": "Supervisory authority",
    "data_subjects": "Whose data you keep",
    "recipients": "Other recipients",
    "transfers": "Transfers to other countries",
    "automated_decisions": "Automated decisions",
    "security": "Organisational measures",
    "actor": "Agent or person",
    "kind": "Kind",
    "intent": "Intent",
    "roles": "Roles",
    "tenant": "Tenant",
    "subject": "Subject",
}
# A part of the service's message, and what to say instead. The first that is found counts.
FAULTS = {
    "Field required": "Fill this in.",
    "must not be empty": "Fill this in.",
    "is needed": "Fill this in.",
    "must be a slug": "Use one word in lower-case letters, digits, _ . or -.",
    "kinds are reserved": "This word is reserved. Choose another.",
    "is a label": "This must not hold personal data.",
    "must be at most": "This is too long.",
    "keeps at most": "There is no room for another.",
    "in the future": "This date is in the future.",
    "before the year 2000": "This date is too long ago.",
    "must not contain NUL": "This holds a character that cannot be stored.",
    "Input should be": "Choose one of the options.",
}


def plainly(error: TwincoreError) -> list[tuple[str, str]]:
    """Each field's label with its fault. Empty if any part has no plain wording."""
    found = []
    for part in str(error).split("; ") if error.code == "invalid" else ():
        path, _, message = part.partition(": ")
        label = FIELDS.get(path.partition(".")[0])
        fault = next((plain for said, plain in FAULTS.items() if said in message), None)
        if not (label and fault):
            return []
        found.append((label, fault))
    return list(dict.fromkeys(found))
