"""The organisation's identity provider: OpenID Connect's code flow with PKCE, through Authlib."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client

from twincore.errors import Forbidden, Unauthorized, Unavailable
from twincore.operations.people import Identity
from twincore.settings import SignOn

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 10
_CLOCK_SKEW_SECONDS = 60
_NAMES = ("email", "name", "preferred_username")


class _Client(OAuth2Mixin[Any], OpenIDMixin, BaseApp):
    client_cls = OAuth2Client


def _client(settings: SignOn) -> _Client:
    """Each sign-in has its own, and so reads the provider's current keys."""
    return _Client(
        FrameworkIntegration("twincore"),
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.oidc_scopes,
            "code_challenge_method": "S256",
            "timeout": _TIMEOUT_SECONDS,
        },
    )


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        # Its description may quote a claim.
        _log.warning("Single sign-on was refused: %s", error.error)
        raise Unauthorized("The provider’s answer failed a check.", code="bad_token") from None
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:
        _log.warning("The identity provider failed: %s", type(error).__name__)
        message = "The identity provider could not be reached. You can still sign in with a key."
        raise Unavailable(message, code="provider_failed") from None


def begin(settings: SignOn) -> dict[str, str]:
    """The `url` to send the person to, and the `state`, `nonce` and `code_verifier` to keep."""
    with _failures():
        return _client(settings).create_authorization_url(settings.oidc_redirect_url)


def finish(settings: SignOn, begun: Mapping[str, str], code: str) -> Identity:
    """Authlib checks the ID token's signature, issuer, audience, nonce and expiry."""
    client = _client(settings)
    with _failures():
        token = client.fetch_access_token(
            settings.oidc_redirect_url, code=code, code_verifier=begun["code_verifier"]
        )
        claims = client.parse_id_token(token, begun["nonce"], leeway=_CLOCK_SKEW_SECONDS)
    if claims is None:
        raise Unauthorized("The provider’s answer failed a check.", code="bad_token")
    if settings.oidc_name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Forbidden("The provider has not verified your email address.", code="unverified")
    name = next(iter(_texts(claims.get(settings.oidc_name_claim))), "")
    others = [one for claim in _NAMES for one in _texts(claims.get(claim))]
    groups = set(_texts(claims.get(settings.oidc_groups_claim))) & set(settings.oidc_groups)
    return Identity(f"{claims['iss']} {claims['sub']}", name, others, sorted(groups))


def _texts(claim: object) -> list[str]:
    return [one for one in (claim if isinstance(claim, list) else [claim]) if isinstance(one, str)]
