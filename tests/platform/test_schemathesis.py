"""Requests generated from the OpenAPI document, valid and not, get no 5xx."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, settings
from schemathesis.checks import not_a_server_error

from twincore.interfaces.api import openapi
from twincore.schemas.admin import ROLES
from twincore.schemas.routes import ROUTES

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("TWINCORE_TEST_EXAMPLES", "5"))
schema = schemathesis.openapi.from_dict(
    openapi.document([route for route in ROUTES if route.roles != {"operator"}])
)
schema.config.generation.update(with_security_parameters=False)
# This phase tries every boundary of every field, which is for the long run.
schema.config.phases.coverage.enabled = EXAMPLES > 5


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    opening = deploy(tmp_path_factory.mktemp("fuzz"), strikes_per_minute=10**6)
    with opening as deployment, deployment.serving() as deployment.url:
        deployment.every_role = deployment.key(*ROLES, "checkpointer", reveal=True)
        yield deployment
        deployment.assert_sound()


# Without a parameter, pytest 9.2 gives the tests of all operations one id.
@pytest.mark.parametrize("scheme", ["Bearer"])
@schema.parametrize()
@settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
def test_no_request_is_a_server_error(case, site, scheme):
    answer = case.call(
        site.url, headers={"Authorization": f"{scheme} {site.every_role}"}, timeout=120
    )
    case.validate_response(answer, checks=[not_a_server_error])
    assert answer.status_code != 401
