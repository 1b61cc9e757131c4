"""From a record's names and values, as a file has them, to the fields of a write."""

import difflib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from twincore.interfaces.importing._dates import DateOrder, rfc3339
from twincore.interfaces.importing._problem import BadValue, ImportProblem, shown
from twincore.schemas import strict_json

METADATA = "metadata."

# What databases, R and pandas write for a missing value.
NO_VALUE = frozenset({"NULL", "null", "\\N", "NaN", "nan", "NaT", "None", "NA", "N/A", "#N/A"})
_NO_VALUE_IN_ANY_CASE = {mark.lower() for mark in NO_VALUE}
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "是"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "否"), False),
}
_OTHER_NAMES = {
    **dict.fromkeys(("user", "uid", "customerid", "用户", "用户id"), "user_id"),
    **dict.fromkeys(("content", "message", "memory", "body", "内容"), "text"),
    **dict.fromkeys(("date", "time", "timestamp", "createdat", "时间", "日期"), "occurred_at"),
}


def _exact(value: Any) -> str:
    if not isinstance(value, str):
        raise BadValue("must be a string")
    return value


def _slug(value: Any) -> str:
    return _exact(value).strip()


def _identifier(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if not isinstance(value, str):
        raise BadValue("must be a string or a whole number: put it in quotes")
    return value


def _seconds(value: Any) -> int:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    # 3,600 can only be a count of seconds. 3,000 and 3.000 may also be three.
    if re.fullmatch(r"[1-9]\d{0,2}([,. ']\d{3}){1,4}", text):
        if re.fullmatch(r"\d+[,.]000", text):
            raise BadValue("the separator may mark thousands or decimals: write digits only")
        return int(re.sub(r"\D", "", text))
    if whole := re.fullmatch(r"\+?(\d{1,18})([.,]0+)?", text):
        return int(whole[1])
    raise BadValue("must be a whole number of seconds, in digits only")


def _fraction(value: Any) -> float:
    text = unicodedata.normalize("NFKC", str(value)).strip().replace(",", ".")
    if match := re.fullmatch(r"(\+?(?:\d{1,3}|\d{0,3}\.\d+)(?:[eE][+-]?\d{1,3})?) ?(%?)", text):
        number = float(match[1]) / (100 if match[2] else 1)
        if number <= 1:
            return number
    raise BadValue("must be a number from 0 to 1")


def _boolean(value: Any) -> bool:
    if (truth := _BOOLEANS.get(str(value).strip().lower())) is None:
        raise BadValue("must be true or false")
    return truth


def _embedded(value: Any, expected: str) -> Any:
    try:
        return strict_json.loads(value, shown) if isinstance(value, str) else value
    except json.JSONDecodeError:
        raise BadValue(f"must be {expected}") from None


def _roles(value: Any) -> list[str]:
    expected = 'a list of roles, such as payroll, officer or ["payroll", "officer"]'
    if isinstance(value, str) and not value.lstrip().startswith("["):
        # Never an empty list, which would mean that every role may read.
        roles = re.findall(r"[^\s,;|，；、]+", value) or None
    else:
        roles = _embedded(value, expected)
    if not isinstance(roles, list) or not all(isinstance(role, str) for role in roles):
        raise BadValue(f"must be {expected}")
    return roles


def _document(value: Any) -> dict[str, Any]:
    expected = 'a JSON object, such as {"floor": 4}'
    if not isinstance(document := _embedded(value, expected), dict):
        raise BadValue(f"must be {expected}")
    return document


FIELDS: dict[str, Callable[[Any], Any]] = {
    "text": _exact,
    "user_id": _identifier,
    "kind": _slug,
    "intent": _slug,
    "speaker": _identifier,
    "session_id": _identifier,
    "source": _identifier,
    "occurred_at": str,
    "metadata": _document,
    "purpose": _slug,
    "ttl_seconds": _seconds,
    "idempotency_key": _identifier,
    "importance": _fraction,
    "pinned": _boolean,
    "anchor": _slug,
    "readers": _roles,
    "editors": _roles,
}
_NEVER_TEXT = {"occurred_at", "metadata", "ttl_seconds", "importance", "pinned"}
_BY_LETTERS = {field.replace("_", ""): field for field in FIELDS}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def field_for(name: str) -> str | None:
    """The field that a column names, in any case and spacing, or `metadata.KEY`."""
    if name in FIELDS:
        return name
    prefix, dot, key = name.partition(".")
    if dot and key.strip() and _letters(prefix) == "metadata":
        return METADATA + key.strip()
    return _BY_LETTERS.get(_letters(name))


def may_name_a_user(name: str) -> bool:
    return _OTHER_NAMES.get(_letters(name)) == "user_id"


def fields_for(where: str, names: Iterable[str], noun: str) -> list[str | None]:
    """The field for each name, or None for a blank name. Any other name is an error."""
    fields: list[str | None] = []
    seen = set()
    for position, name in enumerate(names, 1):
        field = field_for(name)
        if field is None and name.strip():
            label = f"{noun} {shown(name.strip()) or position}"
            raise ImportProblem(f"{where}: {label} is not a field of a write. {_advice(name)}")
        if field and field in seen:
            raise ImportProblem(f"{where}: two {noun}s name {_label(field)}: remove one")
        seen.add(field)
        fields.append(field)
    return fields


def _advice(name: str) -> str:
    known = _BY_LETTERS | _OTHER_NAMES
    close = difflib.get_close_matches(_letters(name[:64]), list(known), n=1, cutoff=0.75)
    guess = f"If it is `{known[close[0]]}`, rename it. " if close else ""
    kept = name.strip() if shown(name.strip()) else "KEY"
    return f"{guess}To keep it as metadata, name it `{METADATA}{kept}`; otherwise remove it"


def _label(field: str) -> str:
    return shown(field) or f"`{METADATA}KEY`"


def write_fields(where: str, record: dict[str, Any], dates: DateOrder | None) -> dict[str, Any]:
    """`record` is keyed by field. Blank values are left out."""
    fields: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    for field, value in record.items():
        if _is_blank(field, value):
            continue
        if field.startswith(METADATA):
            extra[field.removeprefix(METADATA)] = value
            continue
        try:
            value = FIELDS[field](value)
            value = rfc3339(value, dates) if field == "occurred_at" else value
        except (BadValue, strict_json.BadJson) as cause:
            raise ImportProblem(f"{where}, {_label(field)}: {cause}") from None
        if value not in ([], {}):
            fields[field] = value
    if extra:
        if extra.keys() & fields.get("metadata", {}).keys():
            raise ImportProblem(f"{where}: a key is in `metadata` and also has its own column")
        fields["metadata"] = fields.get("metadata", {}) | extra
    if "text" not in fields:
        raise ImportProblem(
            f"{where}, `text`: it is empty or missing: fill it in, or remove the row"
        )
    return fields


def _is_blank(field: str, value: Any) -> bool:
    if not isinstance(value, str):
        return value is None
    mark = value.strip()
    return not mark or (field in _NEVER_TEXT and _narrow(mark).lower() in _NO_VALUE_IN_ANY_CASE)


def _narrow(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def tidy_speaker(speaker: str) -> str:
    """Spaces, full-width letters or a loose accent would make a speaker somebody else."""
    narrow = _narrow(speaker).strip()
    if role := re.fullmatch(r"(user|assistant) ?[.:。]", narrow, re.IGNORECASE):
        return role[1]
    return narrow if narrow.isascii() else unicodedata.normalize("NFC", speaker).strip()
