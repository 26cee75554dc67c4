"""The `navi` command, which `manage.py` also runs."""

import os
import sys
from contextlib import nullcontext

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from navi_project import __version__
from navi_project.demo import sandbox
from navi_project.server import process
from sessions_app.workspaces import doors


def main() -> None:
    process.collect_rarely()
    # Django would answer these with its own version.
    if sys.argv[1:] == ["version"] or "--version" in sys.argv[1:3]:
        print(__version__)
        return
    if sys.argv[1:2] == ["demo"]:
        sandbox.enter()
    os.environ["DJANGO_SETTINGS_MODULE"] = "navi_project.settings"
    try:
        from navi_project import settings  # noqa: F401  (fails here, with one line, if misconfigured)
    except ImproperlyConfigured as error:
        sys.exit(f"navi is misconfigured: {error}")
    # What a server or a worker does later is not the doing of whoever started it.
    is_server = not {"serve", "worker", "demo", "runserver"}.isdisjoint(sys.argv[1:2])
    account = os.environ.get("SUDO_USER") or os.environ.get("USER", "")
    with nullcontext() if is_server else doors.through(doors.Via.COMMAND, credential=account):
        execute_from_command_line()
