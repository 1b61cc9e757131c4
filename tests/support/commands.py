"""Run the `twincore` command: in this process where that is enough, or as a real server."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from typer.testing import CliRunner

from twincore.cli.main import app

TWINCORE = str(Path(sys.executable).with_name("twincore"))


class Commands:
    def __init__(self, folder):
        self.data = folder / "data"
        self.env = {
            "TWINCORE_DATA": str(self.data),
            "TWINCORE_MASTER_KEY_FILE": str(folder / "keys" / "master.key"),
        }

    def __call__(self, *arguments, exits=0, input=None, **env):
        result = CliRunner().invoke(
            app, list(map(str, arguments)), input, {**self.env, **env}, catch_exceptions=False
        )
        assert exits in (None, result.exit_code), result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def lines(self, *arguments, **options):
        return list(map(json.loads, self(*arguments, "--json", **options).stdout.splitlines()))

    @contextmanager
    def server(self, **env):
        """Gives the process, and what it announced."""
        command = [TWINCORE, "serve", "--port", "0", "--json"]
        environment = {**os.environ, **self.env, **env}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            try:
                yield process, json.loads(process.stdout.readline())
            finally:
                process.terminate()
