import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError

from navi_project.server.startup import NaviCommand
from sessions_app.accounts import accounts
from sessions_app.models import Role


class Command(NaviCommand):
    help = "Create an account. An admin is also a superuser in Django admin."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", type=str.lower, choices=Role.values, default="user")
        parser.add_argument("--password-stdin", action="store_true")

    def handle(
        self, *args: Any, name: str, role: str, password_stdin: bool, **options: Any
    ) -> None:
        password = None
        if password_stdin:
            password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
        elif sys.stdin.isatty():
            password = getpass("Password (empty for an account with API tokens only): ") or None
        try:
            user = accounts.create_user(username=name, role=role, password=password)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        self.stdout.write(f"Created {user} with the role {role}.")
        if password is None:
            self.stdout.write(f"It has no password yet; `changepassword {user}` sets one.")
