from argparse import ArgumentParser
from typing import Any

from navi_project.management import choosing
from navi_project.server.startup import NaviCommand
from sessions_app.accounts import accounts
from sessions_app.models import ApiToken, Membership


class Command(NaviCommand):
    help = "Print a new API token for an account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--scope",
            dest="scopes",
            action="extend",
            nargs="+",
            type=str.lower,
            choices=ApiToken.Scope.values,
            help="what it may do (default: all three)",
        )
        parser.add_argument("--days", type=int, metavar="N", help="until it expires")
        choosing.add_option(parser, "make it work only there (default: in all of the account's)")

    def handle(self, *args: Any, name: str, workspace: str, **options: Any) -> None:
        role = Membership.Role.VIEWER
        only_in = choosing.workspace_of(name, workspace, role=role) if workspace else None
        token = accounts.create_token(
            user=accounts.named(name),
            name="Command line",
            scopes=options["scopes"] or ApiToken.Scope.values,
            days=options["days"],
            only_in=only_in,
        )
        self.stdout.write(token)
