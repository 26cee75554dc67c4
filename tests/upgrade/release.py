"""The last release, taken from git and run as real processes."""

import subprocess
import sys

import pytest

from tests.forks import ForkedStack
from tests.stack import ROOT

COMMIT = "590104b"


def extract(folder):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"The release, commit {COMMIT}, is not in this copy's git history.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


class Upgradable(ForkedStack):
    """Runs the code in `root`, which a test changes to upgrade it."""

    root = ROOT

    def _command(self, *arguments):
        return [sys.executable, str(self.root / "manage.py"), *arguments]

    def python(self, code):
        return self.manage("shell", "--no-imports", "-c", code).stdout
