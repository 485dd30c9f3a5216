"""The real programs, for tests that judge them with outside readers and clients."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

TIMEOUT_SECONDS = 300


@pytest.fixture(scope="session", autouse=True)
def _no_real_workspace():
    """Keeps the developer's own Databricks settings and proxy out of every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            is_setting = name.startswith(("DATABRICKS_", "BRICKSINK_", "ARM_"))
            if (is_setting and name != "BRICKSINK_BIN_DIR") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def bin_dir():
    if "BRICKSINK_BIN_DIR" not in os.environ:
        pytest.exit("run `cargo xtask conformance`, or set BRICKSINK_BIN_DIR", returncode=2)
    return Path(os.environ["BRICKSINK_BIN_DIR"])


@pytest.fixture
def programs(bin_dir, tmp_path):
    return Programs(bin_dir, tmp_path)


@dataclass
class Programs:
    """`bricksink` and a local workspace, with everything they store in one temporary folder."""

    bin_dir: Path
    folder: Path

    def sql(self, statement):
        output = self._local("sql", "--json", statement)
        return [json.loads(line) for line in output.splitlines()]

    def load(self, *args):
        """Runs `bricksink load` against the local workspace, and returns its summary."""
        command = [self.bin_dir / "bricksink", "load", "--json", *args]
        return json.loads(self._local("run", "--", *command))

    def stage(self, records, columns):
        """Returns the folder of Parquet files that `bricksink stage` wrote."""
        out = self.folder / "staged"
        self._run("bricksink", "stage", records, "--columns", columns, "--out", out)
        return out

    def table_folder(self, table):
        return self.folder.joinpath("workspace", "tables", *table.split("."))

    def _local(self, subcommand, *args):
        return self._run("bricksink-local", subcommand, "--dir", self.folder / "workspace", *args)

    def _run(self, program, *args):
        done = subprocess.run(
            [self.bin_dir / program, *args],
            env={**os.environ, "BRICKSINK_STATE_DIR": str(self.folder / "state")},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout
