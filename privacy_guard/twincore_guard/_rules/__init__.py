"""The built-in patterns. They read normalised text."""

from twincore_guard._rules import (
    accounts,
    addresses,
    birth_dates,
    code,
    documents,
    keys,
    names,
    online,
    paths,
    phones,
    pins,
    secrets,
)
from twincore_guard._rules.rule import Rule, RuleSet, allowance
from twincore_guard._rules.secrets import is_secret_field

BUILT_IN = (
    *secrets.RULES,
    *pins.RULES,
    *code.RULES,
    *keys.RULES,
    *online.RULES,
    *accounts.RULES,
    *documents.RULES,
    *phones.RULES,
    *birth_dates.RULES,
    *addresses.RULES,
    *names.RULES,
    *paths.RULES,
)

__all__ = ["BUILT_IN", "Rule", "RuleSet", "allowance", "is_secret_field"]
