from argparse import ArgumentParser
from typing import Any

from navi_project.server.startup import NaviCommand
from sessions_app.accounts import accounts
from sessions_app.models import Membership
from sessions_app.workspaces import members, workspaces


class Command(NaviCommand):
    help = "Give an account a role in a shared workspace, such as one that has lost its last owner."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the account")
        parser.add_argument("--workspace", metavar="SLUG", required=True)
        parser.add_argument("--role", type=str.lower, choices=Membership.Role.values, required=True)

    def handle(self, *args: Any, name: str, workspace: str, role: str, **options: Any) -> None:
        user, chosen = accounts.named(name), workspaces.named(workspace)
        if membership := chosen.memberships.filter(user=user).first():
            members.change_role(membership=membership, role=role)
        else:
            members.add(workspace=chosen, user=user, role=role)
        self.stdout.write(f"{user} now has the role {role} in {chosen.slug}.")
