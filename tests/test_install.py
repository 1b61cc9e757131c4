"""Installed away from the checkout, the package has all that it needs."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def pip(python, *arguments):
    command = [sys.executable, "-m", "pip", "--python", python, *arguments, "--quiet", "--no-deps"]
    subprocess.run([*command, "--no-build-isolation"], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    home = tmp_path / "env"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    # The dependencies are borrowed. A path file does not run the borrowed folder's own path
    # files, so the checkout stays out of reach.
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if source == "wheel":
        pip(python, "wheel", ROOT, "--wheel-dir", tmp_path)
    target = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    pip(python, "install", "--ignore-installed", target)

    where = [python, "-c", "import twincore; print(twincore.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(home))
    told = subprocess.check_output([home / "bin" / "twincore", "demo"], cwd=tmp_path, text=True)
    assert "<PERSON_1>" in told and "The ledger verifies" in told
    assert any("一" <= character <= "鿿" for character in told)
