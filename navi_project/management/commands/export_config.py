from argparse import ArgumentParser
from typing import Any

from navi_project.management import choosing
from navi_project.server.startup import NaviCommand
from sessions_app.models import Membership
from synapse_app.config.export import export


class Command(NaviCommand):
    help = "Print a workspace's set-up as YAML, without its secrets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        choosing.add_option(parser)

    def handle(self, *args: Any, user: str, workspace: str, **options: Any) -> None:
        by = choosing.membership_of(user, workspace, role=Membership.Role.OWNER)
        self.stdout.write(export(by=by), ending="")
