"""The partial mask, which leaves the last four characters of a long number: ************1111."""

from functools import cache
from typing import Any

from stdnum import luhn

from twincore_guard._identity import squeeze
from twincore_guard._view import normalise

_SHOWN = 4
# A shorter piece of a card is not its end.
_SHORTEST_CARD = 12
_USUAL_CARD = 16


@cache
def operator() -> Any:
    """Importing Presidio takes seconds, so only a policy that has a partial mask does it."""
    from presidio_anonymizer.operators import Mask

    return Mask()


def mask(kind: str, value: str) -> str | None:
    """None where four characters would be over half of the value, or it is no plain number."""
    # Without its layout, so that no escape or line break is left to spoil the text around it.
    plain = squeeze(normalise(value).text)
    digits = sum(map(str.isdecimal, plain))
    if len(plain) < 2 * _SHOWN or digits < _SHOWN or not plain.isascii():
        return None
    if kind == "CREDIT_CARD" and not _ends_a_card(plain):
        return None
    options = {"masking_char": "*", "chars_to_mask": len(plain) - _SHOWN, "from_end": False}
    return str(operator().operate(plain, options))


def _ends_a_card(number: str) -> bool:
    """Not if the last digits may be the security code or the expiry date that followed it."""
    if len(number) <= _USUAL_CARD:
        return len(number) >= _SHORTEST_CARD and number.isdecimal()
    # Those of Diners Club and American Express begin with 3, and are shorter.
    lengths = (14, 15, _USUAL_CARD) if number[0] == "3" else (_USUAL_CARD,)
    return luhn.is_valid(number) and not any(luhn.is_valid(number[:each]) for each in lengths)
