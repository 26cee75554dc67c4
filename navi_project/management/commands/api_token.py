from argparse import ArgumentParser
from typing import Any

from navi_project.server.startup import NaviCommand
from sessions_app.accounts import accounts


class Command(NaviCommand):
    help = "Print a new API token for an account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        self.stdout.write(accounts.create_token(user=accounts.named(name), name="Command line"))
