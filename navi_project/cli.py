"""The `navi` command, which `manage.py` also runs."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from navi_project import __version__
from navi_project.demo import sandbox
from navi_project.server import process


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
    execute_from_command_line()
