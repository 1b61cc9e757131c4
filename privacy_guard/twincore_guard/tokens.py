"""How a token is written: <PERSON_1> stands for one value, and a bare <PERSON> for any.

The patterns have no capture groups, so they can be put inside other patterns.
"""

import re

OPEN, CLOSE = "<", ">"
_TYPE = "[A-Z][A-Z0-9_]*"


def spell(type: str, number: int | None = None) -> str:
    return f"<{type}>" if number is None else f"<{type}_{number}>"


def parse(token: str) -> tuple[str, str]:
    """The type of a token, and its number as it is written: empty if the token is bare."""
    inside = token[1:-1]
    type, _, number = inside.rpartition("_")
    return (type, number) if number.isdecimal() else (inside, "")


def pattern(type: str = _TYPE, number: str = r"\d+", *, or_bare: bool = False) -> str:
    """A regular expression for numbered tokens. `type` and `number` are expressions too."""
    return f"<(?:{type})(?:_{number}){'?' if or_bare else ''}>"


NUMBERED = re.compile(pattern())
ANY = re.compile(pattern(or_bare=True))
BARE = re.compile(f"(?!{NUMBERED.pattern}){ANY.pattern}")
# What is left of a token at the end of a text that was cut.
UNFINISHED = re.compile("<[A-Z0-9_]*$")
