"""The releases, taken from git and run as real processes."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.forks import ForkedStack
from tests.stack import ROOT

COMMITS = {"0.1.0": "590104b", "0.2.0": "dda7824"}


@dataclass(frozen=True)
class Release:
    version: str
    folder: Path

    @property
    def is_first(self):
        return self.version == "0.1.0"


def extract(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"The release at commit {commit} is not in this copy's git history, so the upgrade "
            "from it cannot be tested. In a shallow clone, run `git fetch --unshallow`."
        )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


class Upgradable(ForkedStack):
    """A test changes its `root` to upgrade it."""

    def python(self, code):
        return self.manage("shell", "--no-imports", "-c", code).stdout
