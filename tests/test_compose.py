"""The stack, as Compose itself reads it. No Docker engine is needed, and no image is run."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from subprocess import PIPE

import pytest
import yaml
from support.cluster import PostgresServer, Process, find_program, free_port, listens
from support.commands import TWINCORE
from support.core_servers import MilvusServer, QdrantStandIn

from twincore import Twincore
from twincore.settings import Server, Settings, SignOn
from twincore.storage import master_key

ROOT = Path(__file__).parents[1]
OURS = {"init", "api", "worker", "beat"}
STORES = {"ledger", "keys", "broker", "qdrant", "milvus"}
OUTSIDE_KEYS = {
    "upstream_key": {"api"},
    "oidc_secret": {"api"},
    "llm_key": {"worker"},
    "embedder_key": {"api", "worker"},
}


def need(program):
    if not program:
        missing = pytest.fail if os.environ.get("TWINCORE_TEST_REQUIRE_ALL") == "1" else pytest.skip
        missing("needs Docker Compose, PostgreSQL or Redis")
    return program


def with_secrets(folder):
    copy = shutil.copytree(
        ROOT / "compose",
        folder / "my stack",
        ignore=shutil.ignore_patterns("secrets", "config", ".env"),
    )
    subprocess.run([copy / "make-secrets"], check=True, capture_output=True, umask=0o077)
    return copy


def read_secrets(folder):
    return {path.name: path.read_text() for path in (folder / "secrets").iterdir()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return with_secrets(tmp_path_factory.mktemp("compose"))


def configured(folder, **variables):
    program = need(shutil.which("docker-compose"))
    command, env = [program, "config", "--format", "json"], {**os.environ, **variables}
    run = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.fixture(scope="module")
def stack(folder):
    return configured(folder)


def having(stack, part, name):
    """The services on a network, or with a volume or a secret."""
    return {
        service
        for service, settings in stack["services"].items()
        for item in settings.get(part, ())
        if name == (item if isinstance(item, str) else item["source"])
    }


def test_only_the_api_is_published_and_only_on_loopback(stack):
    published = [
        (name, port["host_ip"], port["published"])
        for name, service in stack["services"].items()
        for port in service.get("ports", ())
    ]
    assert published == [("api", "127.0.0.1", "8750")]
    assert {service.get("network_mode") for service in stack["services"].values()} == {None, "none"}


@pytest.mark.parametrize("store", sorted(STORES))
def test_each_store_has_a_closed_network_and_volume_of_its_own(stack, store):
    service = stack["services"][store]
    [network] = service["networks"]
    assert stack["networks"][network]["internal"]
    assert having(stack, "networks", network) == OURS | {store}
    volumes = [one["source"] for one in service.get("volumes", ()) if one["type"] == "volume"]
    assert len(volumes) == (store != "broker")
    for volume in volumes:
        assert {name.split("-")[0] for name in having(stack, "volumes", volume)} == {store}


def test_twincore_starts_after_every_store_is_healthy(stack):
    services = stack["services"]
    for name in OURS - {"init"}:
        waits = services["init"]["depends_on"] | services[name]["depends_on"]
        assert {other: wait["condition"] for other, wait in waits.items()} == {
            "init": "service_completed_successfully",
            **dict.fromkeys(STORES, "service_healthy"),
        }
    assert all(services[name]["healthcheck"]["test"] for name in STORES | {"api"})


def test_secrets_are_files_that_reach_only_who_needs_them(stack, folder):
    made = read_secrets(folder)
    assert {Path(secret["file"]).name for secret in stack["secrets"].values()} <= made.keys()
    for name, users in OUTSIDE_KEYS.items():
        assert (made.pop(name), having(stack, "secrets", name)) == ("", users)
    assert not [name for name, value in made.items() if value.strip() in json.dumps(stack)]
    assert having(stack, "secrets", "master_key") == OURS
    for database in ("ledger", "keys"):
        assert having(stack, "secrets", f"{database}_owner_url") == {"init"}
        assert having(stack, "secrets", f"{database}_superuser_password") == {database}
    for service in stack["services"].values():
        targets = {secret["target"] for secret in service.get("secrets", ())}
        assert set(re.findall(r"/run/secrets/[\w.]+", json.dumps(service))) <= targets


def test_every_setting_is_the_stacks_own_or_reaches_the_services_that_read_it(folder):
    # Those of embedded mode, and TLS to stores that are on closed networks here.
    left_out = {"data", "journal_dir", "qdrant_ca", "milvus_ca", "broker_ca", "server", "sign_on"}
    names = {one.name for kind in (Settings, Server, SignOn) for one in fields(kind)} - left_out
    variables = {f"TWINCORE_{name.upper()}" for name in names}
    stack = configured(folder, **dict.fromkeys(variables, "chosen"))
    given = {name: stack["services"][name]["environment"] for name in OURS}
    known = variables | {f"{variable}_FILE" for variable in variables} | {"SSL_CERT_FILE"}
    assert {variable for one in given.values() for variable in one} <= known
    fixed = {"TWINCORE_QDRANT_URL", "TWINCORE_MILVUS_URL", "TWINCORE_MASTER_KEY_FILE"}
    for variable in variables:
        readers = {"api", "worker"}
        if re.search("UPSTREAM|GATEWAY|OIDC", variable):
            readers = {"api"}
        elif re.search("OWNER_URL|LLM_KEY", variable):
            readers = {"init" if "OWNER" in variable else "worker"}
        for one in map(given.get, readers):
            is_set = f"{variable}_FILE" in one or (variable in fixed and variable in one)
            assert is_set or one.get(variable) == "chosen", variable


def mounted(service):
    return {
        one["target"]: Path(one["source"]) for one in service["volumes"] if one.get("read_only")
    }


def test_the_operators_files_are_mounted_and_no_witness_is_assumed(stack):
    for service in (stack["services"][name] for name in OURS):
        assert mounted(service)["/etc/twincore"].stat().st_mode & 0o777 == 0o755
        assert service["environment"]["TWINCORE_WITNESSES"] == ""


def test_milvus_etcd_drops_old_revisions_and_is_not_opened_to_the_network(stack):
    milvus = stack["services"]["milvus"]
    etcd = yaml.safe_load(mounted(milvus)[milvus["environment"]["ETCD_CONFIG_PATH"]].read_text())
    assert (etcd["auto-compaction-mode"], etcd["auto-compaction-retention"]) == ("revision", "1000")
    assert etcd["quota-backend-bytes"] > 2**31
    assert "listen-client-urls" not in etcd


def test_generated_secrets_are_private_distinct_and_agree(folder, tmp_path):
    made, other = read_secrets(folder), read_secrets(with_secrets(tmp_path))
    values = [*filter(None, [*made.values(), *other.values()])]
    assert len(set(values)) == len(values)
    assert (folder / "secrets").stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in (folder / "secrets").iterdir()} == {0o644}
    assert len(master_key.read(folder / "secrets" / "master_key")) == 32
    security = yaml.safe_load(made["milvus.yaml"])["common"]["security"]
    assert security["authorizationEnabled"] is True
    assert made["milvus_token"] == f"root:{security['defaultRootPassword']}\n"


def test_running_the_script_again_keeps_every_secret(tmp_path):
    folder = with_secrets(tmp_path)
    (folder / "secrets" / "upstream_key").write_text("sk-chosen.by/the+operator")
    before = read_secrets(folder)
    (folder / "secrets" / "ledger_url").unlink()
    subprocess.run([folder / "make-secrets"], check=True, capture_output=True)
    assert read_secrets(folder) == before


@pytest.mark.parametrize("chosen", ["", "p@ss/word", "two\nlines"])
def test_a_password_that_a_url_cannot_carry_is_refused(tmp_path, chosen):
    folder = with_secrets(tmp_path)
    (folder / "secrets" / "keys_password").write_text(chosen)
    before = read_secrets(folder)
    run = subprocess.run([folder / "make-secrets"], capture_output=True, text=True)
    assert (run.returncode, read_secrets(folder)) == (1, before)
    assert "secrets/keys_password" in run.stderr


def test_the_build_context_is_the_package_and_nothing_else():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {package.split("/")[0] for package in packages}
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule[0] == "!"} == needed | {
        "pyproject.toml",
        project["project"]["readme"],
        "LICENSE",
    }


@pytest.mark.slow
def test_the_stacks_commands_and_settings_serve_a_memory(stack, folder, tmp_path):
    """Runs what the containers would, as plain processes, with loopback for the networks."""
    psql = need(shutil.which("redis-server") and find_program("psql"))
    mounts = shutil.copytree(folder / "secrets", tmp_path / "secrets")
    services, port, broker_port = stack["services"], free_port(), free_port()

    with ExitStack() as running:
        postgres = PostgresServer(tmp_path / "postgres.log")
        running.callback(shutil.rmtree, postgres.folder)
        (postgres.data / "pg_hba.conf").write_text(
            "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        running.callback(postgres.start().stop, signal.SIGINT)
        qdrant = running.enter_context(QdrantStandIn(tmp_path / "qdrant"))
        milvus = running.enter_context(MilvusServer(tmp_path / "milvus"))
        places = {
            "/run/secrets": str(mounts),
            "/var/lib/twincore": str(tmp_path),
            "//qdrant:6333": f"//127.0.0.1:{qdrant.port}",
            "//milvus:19530": f"//127.0.0.1:{milvus.port}",
            "@broker:6379": f"@127.0.0.1:{broker_port}",
            "@ledger:5432": f"@127.0.0.1:{postgres.port}",
            "@keys:5432": f"@127.0.0.1:{postgres.port}",
            "0.0.0.0": "127.0.0.1",
            ":8750": f":{port}",
            "$$": "$",
        }

        def here(text):
            return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

        def environment(name):
            settings = services[name].get("environment", {})
            return {**os.environ, **{key: here(value) for key, value in settings.items()}}

        def start(name, before=(), after=()):
            command = [*before, *map(here, services[name]["command"]), *after]
            process = Process(command, tmp_path / f"{name}.log", env=environment(name)).start()
            running.callback(process.stop)
            return process

        def twincore(name, *arguments):
            run = subprocess.run([TWINCORE, *arguments], env=environment(name), stdout=PIPE)
            assert run.returncode == 0, run.stdout
            return run.stdout

        # One server stands for the two, so its two roles keep the ledger's passwords.
        for role in ("url", "owner_url"):
            url = here((mounts / f"ledger_{role}").read_text())
            (mounts / f"ledger_{role}").write_text(url)
            (mounts / f"keys_{role}").write_text(url.replace("/ledger", "/keys"))
        (mounts / "broker_url").write_text(here((mounts / "broker_url").read_text()))
        postgres.wait().sql("CREATE DATABASE ledger")
        roles = [psql, "-X", "-v", "ON_ERROR_STOP=1", "-f", folder / "roles.sql"]
        subprocess.run(
            [*roles, postgres.url("admin", "ledger")], env=environment("ledger"), check=True
        )
        postgres.sql("CREATE DATABASE keys OWNER twincore_owner")

        broker = start("broker", after=["--bind", "127.0.0.1", "--port", broker_port])
        broker.ready = lambda: listens(broker_port)
        broker.wait()
        check = here(services["broker"]["healthcheck"]["test"][1])
        check = check.replace("redis-cli", f"redis-cli -p {broker_port}")
        assert subprocess.run(["sh", "-c", check]).returncode == 0
        assert subprocess.run(["sh", "-c", check.replace("broker_pass", "keys_pass")]).returncode

        twincore("init", *services["init"]["command"])
        api = start("api", [TWINCORE], ["--port", port])
        worker, beat = start("worker", [TWINCORE]), start("beat", [TWINCORE])
        check = [sys.executable, *map(here, services["api"]["healthcheck"]["test"][2:])]
        api.ready = lambda: listens(port) and not subprocess.run(check, stderr=PIPE).returncode
        api.wait()

        made = twincore("api", "keys", "create", "app", "--role", "agent", "--json")
        with Twincore.connect(f"http://127.0.0.1:{port}", json.loads(made)["key"]) as memory:
            written = memory.remember("I am vegetarian", user_id="u1")
            assert [one.id for one in memory.recall("food", user_id="u1").items] == [written.id]
        # Only a worker, asked by beat through the broker, publishes one.
        worker.ready = lambda: beat.wait() and list(tmp_path.glob("checkpoints/*.checkpoint"))
        worker.wait()
