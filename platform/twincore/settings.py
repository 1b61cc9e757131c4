"""What an operator can configure. No setting touches the guard or the routing."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from twincore.errors import SetupError

Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
# Also read from the file that NAME_FILE names.
Secret = Annotated[str, "secret"]

_ConsoleRole = Literal["officer", "reviewer", "auditor", "admin"]

# By the variable, or else by the kind of fault.
_RULES = {
    "TWINCORE_DATABASE_CONNECTIONS": "a whole number, 12 or more",
    "TWINCORE_OIDC_ISSUER": "an https URL",
    "TWINCORE_OIDC_REDIRECT_URL": "an https URL",
    "TWINCORE_OIDC_GROUPS": (
        'JSON such as {"privacy": {"roles": ["officer"], "tenant": "shop", "reveal": true}}. '
        "The roles are officer, reviewer, auditor and admin"
    ),
    "less_than_equal": "at most 1",
    "literal_error": "json or text",
    "bool_parsing": "true or false",
    "int_parsing": "a whole number above zero",
}


@dataclass(frozen=True, repr=False)
class Server:
    """The services of server mode. A URL may hold a password, so none is ever printed."""

    ledger_url: Secret
    keys_url: Secret
    qdrant_url: Secret
    milvus_url: Secret
    broker_url: Secret | None = None
    ledger_owner_url: Secret | None = None
    keys_owner_url: Secret | None = None
    qdrant_key: Secret | None = None
    milvus_token: Secret | None = None
    qdrant_ca: Place | None = None
    milvus_ca: Place | None = None
    core_timeout_seconds: Positive = 10
    database_connections: Annotated[int, Field(ge=12)] = 16
    broker_ca: Place | None = None


class Grant(BaseModel, extra="forbid", frozen=True):
    """What the members of one of the identity provider's groups get."""

    roles: Annotated[list[_ConsoleRole], Field(min_length=1)]
    tenant: Annotated[str, Field(min_length=1, max_length=128)] | None = None
    reveal: bool = False


def _protected(url: str) -> str:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_local or (parts.scheme == "https" and parts.hostname)):
        raise ValueError
    return url


@dataclass(frozen=True, repr=False)
class SignOn:
    """Single sign-on to the console, through OpenID Connect."""

    oidc_issuer: Annotated[str, AfterValidator(_protected)]
    oidc_client_id: str
    oidc_client_secret: Secret
    oidc_groups: Annotated[dict[str, Grant], BeforeValidator(json.loads)]
    oidc_redirect_url: Annotated[str, AfterValidator(_protected)]
    oidc_scopes: str = "openid email profile"
    oidc_name_claim: str = "email"
    oidc_groups_claim: str = "groups"


@dataclass(frozen=True)
class Settings:
    """Only `load` reads the environment, where each field is `TWINCORE_` and its name."""

    data: Path
    master_key_file: Place | None = None
    journal_dir: Place | None = None
    embedder: str | None = None
    checkpoints: str | None = None
    checkpoint_seconds: Positive = 3600
    vacuum_seconds: Positive = 86400
    recall_deadline_seconds: Positive = 5
    rate_per_minute: Positive | None = None
    strikes_per_minute: Positive = 10
    llm_url: str | None = field(default=None, repr=False)
    llm_model: str | None = None
    llm_key: Secret | None = field(default=None, repr=False)
    llm_confidence: Annotated[Positive, Field(le=1)] = 0.7
    server: Server | None = None
    log_format: Literal["json", "text"] = "text"
    llm_timeout_seconds: Positive = 60
    upstream_url: Secret | None = field(default=None, repr=False)
    upstream_key: Secret | None = field(default=None, repr=False)
    upstream_timeout_seconds: Positive = 600
    gateway_budget: Annotated[int, Field(gt=0)] = 1000
    gateway_inline: bool = False
    embedder_url: Secret | None = field(default=None, repr=False)
    embedder_key: Secret | None = field(default=None, repr=False)
    embedder_timeout_seconds: Positive = 10
    sign_on: SignOn | None = None
    witnesses: Place | None = None

    @classmethod
    def load(cls, data: str | os.PathLike[str] | None = None) -> "Settings":
        """`data` wins over `TWINCORE_DATA`. Raises `SetupError`, which names the variable."""
        require_supported_platform()
        given = _read([one for one in fields(cls) if one.name not in ("server", "sign_on")])
        services = [one for one in fields(Server) if one.default is MISSING]
        if urls := _read(services):
            # Half a set is refused: falling back to a directory would split the data.
            needed = [*(one.name for one in services), "master_key_file"]
            if missing := [_variable(name) for name in needed if name not in urls | given]:
                raise _refusal(f"Server mode also needs {', '.join(missing)}")
            given = {"log_format": "json", **given, "server": Server(**_read(fields(Server)))}
        if provider := _read(fields(SignOn)):
            needed = [one.name for one in fields(SignOn) if one.default is MISSING]
            if missing := [_variable(name) for name in needed if name not in provider]:
                raise _refusal(f"Single sign-on also needs {', '.join(missing)}")
            given["sign_on"] = SignOn(**provider)
        if "llm_url" in given and "llm_model" not in given:
            raise _refusal("TWINCORE_LLM_URL needs TWINCORE_LLM_MODEL")
        directory = data or given.get("data") or platformdirs.user_data_dir("twincore")
        given["data"] = Path(directory).expanduser().resolve()
        return cls(**given)

    def key_file(self, deployment: str) -> Path:
        default = platformdirs.user_config_path("twincore") / deployment / "master.key"
        return self.outside(self.master_key_file or default, "The master key")

    def journal(self, deployment: str) -> Path:
        parent = self.journal_dir or self.key_file(deployment).parent
        return self.outside(parent / f"journal-{deployment}", "The journal")

    def outside(self, path: Path, what: str) -> Path:
        """Refuse a place that a copy or a theft of the data directory would include."""
        path = path.expanduser().absolute()
        if path.resolve().is_relative_to(self.data):
            raise SetupError(
                f"{what} must be kept outside the data directory, but {path} is inside it.",
                code="inside_data_directory",
            )
        return path


def require_supported_platform() -> None:
    """The service needs Unix sockets, and to sync a directory."""
    if platform.system() == "Windows":
        raise SetupError(
            "Twincore's service runs on Linux with glibc, and on macOS 14 or later on Apple "
            "silicon. On Windows, run it in WSL or a container, and reach it with TWINCORE_URL "
            "or `Twincore.connect`.",
            code="unsupported_platform",
        )


def _variable(name: str) -> str:
    return f"TWINCORE_{name.upper()}"


def _refusal(cause: str) -> SetupError:
    return SetupError(f"{cause}.", code="bad_setting")


def _read(wanted: Sequence[Any]) -> dict[str, Any]:
    """The dataclass fields among `wanted` that the environment sets."""
    from pydantic_settings import BaseSettings  # too slow for --help

    class Environment(BaseSettings, enable_decoding=False):
        @model_validator(mode="before")
        @classmethod
        def _blank_is_unset(cls, found: dict[str, str]) -> dict[str, str]:
            return {name: text.strip() for name, text in found.items() if text.strip()}

    secrets = [one.name for one in wanted if one.type in (Secret, Secret | None)]
    types = {one.name: one.type for one in wanted} | {f"{name}_file": Place for name in secrets}
    declared: dict[str, Any] = {
        _variable(name): (kind | None, None) for name, kind in types.items()
    }
    model = create_model("Variables", __base__=Environment, **declared)
    try:
        values = model(_case_sensitive=True)
    except ValidationError as error:
        problem = error.errors()[0]
        variable = str(problem["loc"][0])
        rule = _RULES.get(variable) or _RULES.get(problem["type"], "a number above zero")
        raise _refusal(f"{variable} must be {rule}") from None
    given = {name: getattr(values, _variable(name)) for name in types}
    for name in secrets:
        if (path := given.pop(f"{name}_file")) and not given[name]:
            try:
                given[name] = path.read_text(encoding="utf-8-sig").strip()
            except (OSError, ValueError):
                raise _refusal(f"{_variable(name)}_FILE names no file that can be read") from None
    return {name: value for name, value in given.items() if value}
