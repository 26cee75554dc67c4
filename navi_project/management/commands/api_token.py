from argparse import ArgumentParser
from typing import Any

from navi_project.management import choosing
from navi_project.server.startup import NaviCommand
from sessions_app.accounts import accounts
from sessions_app.models import Membership


class Command(NaviCommand):
    help = "Print a new API token for an account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        choosing.add_option(parser, "make it work only there (default: in all of the account's)")

    def handle(self, *args: Any, name: str, workspace: str, **options: Any) -> None:
        role = Membership.Role.VIEWER
        only_in = choosing.workspace_of(name, workspace, role=role) if workspace else None
        user = accounts.named(name)
        self.stdout.write(accounts.create_token(user=user, name="Command line", only_in=only_in))
