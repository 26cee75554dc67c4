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


def manage(*arguments, stdin=b""):
    out, error = io.StringIO(), ""
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8")):
        try:
            call_command(*map(str, arguments), stdout=out)
        except CommandError as failure:
            error = str(failure)
    return Outcome(out.getvalue(), error)
