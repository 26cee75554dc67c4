"""Runs the demo from start to end, and prints it."""

import math
import os
import signal
from contextlib import ExitStack

from django.conf import settings
from django.core.management import CommandError
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from agents.scripted import ScriptedModel
from navi_project.demo import sandbox, stand_in, tour
from navi_project.demo.server import serving
from navi_project.demo.stage import Stage
from navi_project.server.startup import prepare_database

COLOURS = {"finished": "green", "failed": "red", "held": "yellow", "waiting": "magenta"}


def run(console: Console, *, port: int | None, keep_serving: bool) -> None:
    if sandbox.folder != settings.NAVI_DATA_DIR:
        raise CommandError("Start it as `navi demo` or `manage.py demo`, for throw-away data.")
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    toured = False
    try:
        with ExitStack() as cleanup:
            variables = _choose_model(console, cleanup)
            server = cleanup.enter_context(serving(port=port, variables=variables))
            with console.status("Starting navi on throw-away data"):
                prepare_database()
                stage = Stage(server)
                stage.wait_for_worker()
            _play(console, stage)
            toured = True
            if keep_serving:
                _invite(console, stage)
                server.wait_until(lambda: False, seconds=math.inf)
    except KeyboardInterrupt:
        if not toured:
            raise CommandError("The demo was interrupted.") from None
    console.print("\nThe demo has ended, and its data is removed.")


def _choose_model(console: Console, cleanup: ExitStack) -> dict[str, str]:
    """Returns the variables that the server needs for it."""
    if settings.NAVI_MODEL:
        console.print(f"Model: {settings.NAVI_MODEL}, from NAVI_MODEL.")
        return {}
    console.print("Model: a scripted stand-in, as NAVI_MODEL is not set. All else is real.")
    scripted = cleanup.enter_context(ScriptedModel(script=stand_in.answer))
    return {
        "NAVI_MODEL": scripted.name,
        "NAVI_MODEL_API_BASE": scripted.url,
        "NAVI_MODEL_API_KEY": scripted.model.api_key,
        "NAVI_MODEL_CONTEXT": "",
        "NAVI_DISPATCHER_MODEL": "",
        "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', '')}",
    }


def _play(console: Console, stage: Stage) -> None:
    for title, scene in tour.SCENES.items():
        console.print(f"\n{title}", style="bold")
        for subject, outcome, story in scene(stage):
            row = Table.grid(Column(width=23), Column(width=11), Column(overflow="fold"))
            row.add_row(
                Text(f"  {subject}"), Text(outcome, COLOURS.get(outcome, "cyan")), Text(story)
            )
            console.print(row)


def _invite(console: Console, stage: Stage) -> None:
    console.print(f"\nSign in at {stage.server.url}/app/activity", style="bold")
    console.print(f"  Username: {stage.user.username}\n  Password: {stage.password}")
    console.print("Open a receipt, answer the approval, or chat. Ctrl-C stops the demo.")
