"""Runs a management command in this process."""

import io
from dataclasses import dataclass
from unittest import mock

from django.core.management import CommandError, call_command


@dataclass
class Outcome:
    out: str
    error: str
    """What it ended with, if it exits non-zero."""
    status: int = 0


def manage(*arguments, stdin=b""):
    out, error, status = io.StringIO(), "", 0
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8")):
        try:
            call_command(*map(str, arguments), stdout=out)
        except CommandError as failure:
            error, status = str(failure), failure.returncode
        except SystemExit as exit:
            status = exit.code
    return Outcome(out.getvalue(), error, status)
