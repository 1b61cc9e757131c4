"""Each import contract in pyproject.toml catches an import that it forbids."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
# For each contract, a module and what it must not import. None stands for a module in no layer.
BREACHES = {
    "Guard, routing and audit know neither each other nor the service": [
        ("twincore_routing.planted", "twincore_guard"),
    ],
    "The service's layers": [
        ("twincore.storage.planted", "twincore.engine.locks"),
        ("twincore.unlisted", None),
    ],
    "The layers of operations": [
        ("twincore.operations.memory.planted", "twincore.operations.facts"),
        ("twincore.operations.unlisted", None),
    ],
    "The layers of interfaces": [
        ("twincore.interfaces.api.planted", "twincore.interfaces.web"),
        ("twincore.interfaces.unlisted", None),
    ],
    "Only storage imports SQLAlchemy": [
        ("twincore.operations.admin.planted", "sqlalchemy"),
        ("twincore.storage.cores.planted", "sqlalchemy"),
    ],
    "The service imports no private module of a library": [
        ("twincore.engine.planted", "twincore_guard._masked"),
        ("twincore.engine.planted", "twincore_routing._decision"),
        ("twincore.engine.planted", "twincore_audit._appender"),
    ],
    "Front ends import no table": [
        ("twincore.interfaces.console.planted", "twincore.storage.tables.catalogue"),
    ],
}


@pytest.mark.slow
def test_each_contract_can_fail(tmp_path):
    assert set(BREACHES) == {one["name"] for one in PROJECT["tool"]["importlinter"]["contracts"]}
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for package in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        unneeded = shutil.ignore_patterns("__pycache__", "model")
        shutil.copytree(ROOT / package, tmp_path / Path(package).name, ignore=unneeded)
    for module, imported in (one for breaches in BREACHES.values() for one in breaches):
        with (tmp_path / f"{module.replace('.', '/')}.py").open("a") as file:
            file.write(f"def lazily():\n    import {imported}\n" if imported else "")

    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path), "COLUMNS": "200"},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1, done.stdout + done.stderr
    _, *parts = re.split(r"^(.+)\n-{5,}$", done.stdout, flags=re.M)
    reports = dict(zip(parts[::2], parts[1::2], strict=True))
    for contract, breaches in BREACHES.items():
        for module, imported in breaches:
            assert (f"{module} -> {imported}" if imported else module) in reports[contract]
