import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from navi_project.management import choosing, sending
from navi_project.management.terminal import inert
from navi_project.server import own_server
from navi_project.server.startup import NaviCommand
from sessions_app.models import Membership
from synapse_app.models import Status, Target


class Command(NaviCommand):
    help = "Sign an event as a target's sender would, and post it to the running server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("target", help="a target's name or id")
        parser.add_argument("file", nargs="?", help="the body, or - for stdin (default: a sample)")
        parser.add_argument("--user", help="whose target, if several have that name")
        choosing.add_option(parser, "the same, for a shared workspace")
        parser.add_argument("--url", default=own_server.url(), help="default: %(default)s")
        parser.add_argument("--wait", action="store_true", help="print what becomes of it")
        parser.add_argument("--timeout", type=int, default=120, help="the most seconds to wait")

    def handle(self, *args: Any, file: str | None, user: str | None, **options: Any) -> None:
        whose = choosing.narrowed_to(user, options["workspace"], role=Membership.Role.OWNER)
        target = sending.find_target(options["target"], workspace=whose)
        server = options["url"].strip().rstrip("/")
        body = _read(file) if file else target.sender.sample(target.options)
        ack = sending.post(target=target, body=body, server=server)
        if not ack.event_ids:
            self.stdout.write("Answered as a handshake. No event was stored.")
        deadline = time.monotonic() + options["timeout"]
        troubles = []
        for event_id in ack.event_ids:
            verdict = "Duplicate, not acted on again" if ack.duplicate else "Accepted"
            self.stdout.write(f"{verdict}: {inert(event_id)}")
            if options["wait"]:
                troubles.append(self.report(target, event_id, deadline, server))
        if trouble := next(filter(None, troubles), None):
            raise CommandError(trouble)

    def report(self, target: Target, event_id: str, deadline: float, server: str) -> str | None:
        """Print the outcome, and return what is wrong with it, if anything."""
        delivery = sending.follow(target=target, event_id=event_id, deadline=deadline)
        if delivery is None:
            self.stdout.write("  Its receipt has been pruned or erased.")
            return None
        for label, text in sending.receipt(delivery, server=server).items():
            self.stdout.write(f"  {label:<14}" + inert(text).replace("\n", "\n" + " " * 16))
        if not sending.is_settled(delivery):
            return "The event is stored, but has not ended in time. `doctor` checks the worker."
        return "The reaction failed." if delivery.status == Status.FAILED else None


def _read(file: str) -> bytes:
    """One byte more than the limit is enough to refuse it."""
    most = settings.NAVI_MAX_BODY_BYTES + 1
    if file == "-":
        return sys.stdin.buffer.read(most)
    try:
        with Path(file).open("rb") as stream:
            return stream.read(most)
    except OSError as error:
        raise CommandError(f"{file}: {error.strerror}.") from error
