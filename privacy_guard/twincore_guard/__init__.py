"""Find personal data in text, and mask it. This package stores nothing."""

from importlib import import_module
from typing import TYPE_CHECKING

from twincore_guard import tokens

if TYPE_CHECKING:
    from twincore_guard._adoption import Adoption
    from twincore_guard._book import TokenBook, VaultValue
    from twincore_guard._categories import CATEGORIES
    from twincore_guard._content import Content, cost
    from twincore_guard._errors import GuardError, PolicyError
    from twincore_guard._guard import Guard, Scan
    from twincore_guard._history import History, Notes
    from twincore_guard._languages import uncovered_language
    from twincore_guard._lexicon import is_place, is_product
    from twincore_guard._masked import Finding, Masked, claim_restore
    from twincore_guard._policy import MAX_TEXT_BYTES, TYPES, Policy
    from twincore_guard._search import Sought, search_keys
    from twincore_guard._speakers import is_machine
    from twincore_guard._view import plain_spelling

__all__ = [
    "CATEGORIES",
    "MAX_TEXT_BYTES",
    "TYPES",
    "Adoption",
    "Content",
    "Finding",
    "Guard",
    "GuardError",
    "History",
    "Masked",
    "Notes",
    "Policy",
    "PolicyError",
    "Scan",
    "Sought",
    "TokenBook",
    "VaultValue",
    "claim_restore",
    "cost",
    "is_machine",
    "is_place",
    "is_product",
    "plain_spelling",
    "search_keys",
    "tokens",
    "uncovered_language",
]
_HOMES = (
    "_guard",
    "_book",
    "_adoption",
    "_content",
    "_history",
    "_languages",
    "_lexicon",
    "_masked",
    "_policy",
    "_search",
    "_speakers",
    "_view",
)


def _on_first_use(name: str) -> object:
    """Import a name late, so that a remote client gets `tokens` without numpy and the model."""
    if name in __all__:
        for home in _HOMES:
            if name in (names := vars(import_module(f"{__name__}.{home}"))):
                return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # A type checker would then accept any name.
    __getattr__ = _on_first_use
