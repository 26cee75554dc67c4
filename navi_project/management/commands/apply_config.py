import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from django.core.management import CommandError, CommandParser
from django.template.defaultfilters import pluralize

from navi_project.management import choosing
from navi_project.management.terminal import inert
from navi_project.server.startup import NaviCommand
from sessions_app.models import Membership
from sessions_app.workspaces import doors
from synapse_app.config import apply, reading, recipes

WOULD_CHANGE = 2


class Command(NaviCommand):
    help = "Make a workspace's set-up as a YAML file says, all or nothing."

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)

        def error(message: str) -> NoReturn:
            """argparse would exit with 2, which a pipeline takes for a plan with changes."""
            parser.exit(1, f"{parser.format_usage()}{parser.prog}: error: {message}\n")

        vars(parser)["error"] = error
        return parser

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("file", help="a path, - for standard input, or recipe:NAME")
        parser.add_argument(
            "--plan",
            action="store_true",
            help=f"only show the changes, and exit with {WOULD_CHANGE} if there are any",
        )
        parser.add_argument(
            "--prune", action="store_true", help="delete what the file's lists do not name"
        )
        choosing.add_option(parser)

    def handle(self, *args: Any, user: str, file: str, plan: bool, **options: Any) -> None:
        by = choosing.membership_of(user, options["workspace"], role=Membership.Role.OWNER)
        source, act = _read(file), apply.plan if plan else apply.apply
        with doors.through(doors.Via.COMMAND, actor=by.user, credential=doors.current().credential):
            report = act(by=by, source=source, prune=options["prune"], variables=os.environ)
        self.stdout.write(inert("\n".join(_lines(report, is_plan=plan))))
        if plan and report.changes:
            sys.exit(WOULD_CHANGE)


def _read(file: str) -> bytes:
    if file.startswith("recipe:"):
        return recipes.text_of(file.removeprefix("recipe:")).encode()
    if file == "-":
        return sys.stdin.buffer.read(reading.MAX_BYTES + 1)
    try:
        with Path(file).open("rb") as stream:
            return stream.read(reading.MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"{file} cannot be read: {error.strerror}.") from None


def _lines(report: apply.Report, *, is_plan: bool) -> Iterator[str]:
    for change in report.changes:
        yield f"{change}:"
        yield from (f"  {line}" for line in change.diff.split("\n") if not line.startswith("@@"))
        yield ""
    if report.rerouted:
        yield "These pinned or recent events would be routed differently:"
        yield from (f"  {event}" for event in report.rerouted)
        yield ""
    if report.kept:
        yield "The file does not name these. They stay, unless you give --prune:"
        yield from (f"  {thing}" for thing in report.kept)
        yield ""
    for target in report.new_targets:
        yield f"The sender of “{target.name}” posts to {target.url}"
        if target.secret:
            yield f"  Its secret, which is not shown again: {target.secret}"
    count = f"{len(report.changes):,} change{pluralize(report.changes)}"
    if not report.changes:
        yield "No changes."
    else:
        yield f"{count} planned, and none made." if is_plan else f"{count} made."
