import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.db import transaction

from navi_project.management import choosing
from navi_project.server.startup import NaviCommand
from sessions_app.accounts import accounts
from sessions_app.models import Membership, Role
from sessions_app.workspaces import members, workspaces


class Command(NaviCommand):
    help = "Create an account. An admin is also a superuser in Django admin."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", type=str.lower, choices=Role.values, default="user")
        parser.add_argument("--password-stdin", action="store_true")
        choosing.add_option(parser, "also make it a member of this shared workspace")
        parser.add_argument(
            "--member-role",
            type=str.lower,
            choices=Membership.Role.values,
            default=Membership.Role.VIEWER,
            help="its role there (default: %(default)s)",
        )

    def handle(
        self, *args: Any, name: str, role: str, password_stdin: bool, **options: Any
    ) -> None:
        shared = workspaces.named(options["workspace"]) if options["workspace"] else None
        password = None
        if password_stdin:
            password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
        elif sys.stdin.isatty():
            password = getpass("Password (empty for an account with API tokens only): ") or None
        try:
            with transaction.atomic():
                user = accounts.create_user(username=name, role=role, password=password)
                if shared:
                    members.add(workspace=shared, user=user, role=options["member_role"])
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        self.stdout.write(f"Created {user} with the role {role}.")
        if shared:
            self.stdout.write(f"It has the role {options['member_role']} in {shared.slug}.")
        if password is None:
            self.stdout.write(f"It has no password yet; `changepassword {user}` sets one.")
