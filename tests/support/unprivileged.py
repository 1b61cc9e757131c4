"""Make permission bits bind, even where the tests run as root."""

import os
import subprocess
from contextlib import contextmanager

# Root keeps its files and loses its right to ignore their modes.
_DROP = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def command(*arguments):
    return [*_DROP, *map(str, arguments)]


def run(*arguments, env):
    environment = {**os.environ, **env}
    return subprocess.run(
        command(*arguments), env=environment, capture_output=True, text=True, check=False
    )


@contextmanager
def read_only(*paths):
    modes = {one: one.stat().st_mode for path in paths for one in (path, *path.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
