"""Tell a speaker that is a machine or a role from one that is a person's name."""

import re

import regex

from twincore_guard import tokens
from twincore_guard._lexicon import COMMON, GIVEN, THING, flags

_MACHINES = "assistant|system|tool|function|ai|llm|gpt|chatgpt|(?:chat)?bot|agent|model|claude"
_CHINESE_MACHINES = "助手|助理|系统|客服|机器人|工具"
_CHINESE_ROLES = f"{_CHINESE_MACHINES}|用户|客户|顾客|智能|我"
# A speaker made of these words is stored in clear, so a word added here is no longer masked.
_ROLE = re.compile(
    rf"{_MACHINES}|{_CHINESE_ROLES}|user|human|speaker|\d{{1,4}}|[a-z]", re.IGNORECASE
)
_WORD = regex.compile(
    rf"{_CHINESE_ROLES}|(?:(?!{_CHINESE_ROLES})\p{{Han}})+|[^\W\d_\p{{Han}}]+|\d+"
)
_MACHINE = re.compile(
    rf"(?<![a-z])(?:{_MACHINES})(?![a-z])|{_CHINESE_MACHINES}"
    # "BillingAgent", "robot" and "helpbot", but not the surnames that end alike.
    r"|(?-i:Agent|Assistant)|(?<![a-z])(?!(?:ab|ca|cha|tal)bot)[a-z]*bot(?![a-z])",
    re.IGNORECASE,
)


def is_machine(speaker: str) -> bool:
    """Whether a masked speaker, or a chat role, names a program. A token never does."""
    return _MACHINE.search(tokens.ANY.sub(" ", speaker)) is not None


def has_only_role_words(speaker: str) -> bool:
    return all(map(_ROLE.fullmatch, _WORD.findall(speaker)))


def is_role(speaker: str) -> bool:
    """A speaker is a name, unless it reads as a role: "user", "billing agent", "AI伴侣"."""
    words = _WORD.findall(speaker)
    if not speaker.isascii() and not any(map(_ROLE.fullmatch, words)):
        return False
    return all(
        _ROLE.fullmatch(word)
        or word.endswith(("Bot", "Agent", "Assistant"))
        or (flags(word) & (COMMON | THING) and not flags(word) & GIVEN)
        for word in words
    )
