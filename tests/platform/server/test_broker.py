"""TLS to the broker, on a real Redis."""

from functools import partial

import pytest
from support.certificates import certificate
from support.cluster import Process, free_port, listens
from support.deployment import refused

from twincore.operations.jobs import queue
from twincore.settings import Server, Settings


def settings(folder, url, ca_file=None):
    return Settings(folder, server=Server("", "", "", "", broker_url=url, broker_ca=ca_file))


@pytest.mark.slow
@pytest.mark.usefixtures("cluster")  # which skips this without Redis
def test_the_brokers_certificate_and_name_are_checked(tmp_path):
    def answers(host, ca_file=None, options=""):
        return queue.broker_answers(
            settings(tmp_path, f"rediss://{host}:{port}/0{options}", ca_file)
        )

    pem, port = certificate(tmp_path / "broker.pem"), free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", 0, "--tls-port", port, "--save", ""]
    command += ["--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    redis = Process(command, tmp_path / "redis.log", partial(listens, port)).start()
    try:
        redis.wait()
        assert answers("127.0.0.1", pem)
        assert answers("127.0.0.1", options=f"?ssl_ca_certs={pem}")
        assert not answers("127.0.0.1")
        assert not answers("127.0.0.1", certificate(tmp_path / "other.pem"))
        assert not answers("localhost", pem)
        assert not answers("localhost", options=f"?ssl_ca_certs={pem}")
    finally:
        redis.stop()


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("redis://broker", "ca.pem"),
        ("rediss://broker?ssl_cert_reqs=none", "ca.pem"),
        ("rediss://broker", "missing.pem"),
        ("amqps://broker", "ca.pem"),
    ],
)
def test_a_ca_file_that_would_not_be_used_is_refused(tmp_path, url, name):
    certificate(tmp_path / "ca.pem")
    with refused("bad_setting"):
        queue.make_app(settings(tmp_path, url, tmp_path / name))
