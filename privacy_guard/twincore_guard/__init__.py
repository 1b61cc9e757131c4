"""Find personal data in English and Chinese text, and mask it. This package stores nothing."""

from twincore_guard._book import TokenBook, VaultValue
from twincore_guard._categories import CATEGORIES
from twincore_guard._content import Content, cost
from twincore_guard._errors import GuardError, PolicyError
from twincore_guard._guard import Guard, Scan
from twincore_guard._lexicon import is_place, is_product
from twincore_guard._masked import Finding, Masked
from twincore_guard._policy import MAX_TEXT_BYTES, TYPES, Policy

__all__ = [
    "CATEGORIES",
    "MAX_TEXT_BYTES",
    "TYPES",
    "Content",
    "Finding",
    "Guard",
    "GuardError",
    "Masked",
    "Policy",
    "PolicyError",
    "Scan",
    "TokenBook",
    "VaultValue",
    "cost",
    "is_place",
    "is_product",
]
