from argparse import ArgumentParser
from typing import Any

from navi_project.server.startup import NaviCommand
from sessions_app.accounts import accounts, second_factor


class Command(NaviCommand):
    help = "Switch off the second factor of someone who has lost their phone and recovery codes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the account")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        user = accounts.named(name)
        was_on = second_factor.reset(user=user)
        self.stdout.write(
            f"{user} now signs in without a code." if was_on else f"{user} has no second factor."
        )
