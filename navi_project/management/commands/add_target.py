import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from agents.text import parse_json
from navi_project.management import choosing
from navi_project.server import own_server
from navi_project.server.startup import NaviCommand
from sessions_app.models import Membership
from synapse_app import wire
from synapse_app.models.targets import HUB_SCHEME
from synapse_app.preferences import user_settings
from synapse_app.targets import targets


class Command(NaviCommand):
    help = "Give an account a target, and print its URL and generated secret."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", help="the account's name")
        parser.add_argument("name", help="the target's name, which for the hub is its token_ref")
        choosing.add_option(parser)
        parser.add_argument("--scheme", type=str.lower, choices=wire.SCHEMES, default=HUB_SCHEME)
        parser.add_argument("--options", default="{}", help="the scheme's options, as JSON")
        parser.add_argument(
            "--secret-stdin", action="store_true", help="read the secret instead of generating one"
        )

    def handle(self, *args: Any, user: str, name: str, secret_stdin: bool, **given: Any) -> None:
        owner = choosing.workspace_of(user, given["workspace"], role=Membership.Role.OWNER)
        secret = sys.stdin.read().removeprefix("\ufeff").strip() if secret_stdin else ""
        if secret_stdin and not secret:
            raise CommandError("Standard input holds no secret.")
        target = targets.create(
            workspace=owner,
            token_ref=name,
            secret=secret,
            scheme=given["scheme"],
            options=_json_object(given["options"]),
        )
        self.stdout.write(f"Id:     {target.pk}")
        self.stdout.write(f"URL:    {own_server.url()}{target.path}")
        if not secret_stdin:
            self.stdout.write(f"Secret: {target.secret}")
        self.stdout.write(f"\n{target.sender.hint}")
        if not user_settings.of(owner).reactions_enabled:
            self.stdout.write(f"Events are discarded until {owner} switches reactions on.")


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = parse_json(text)
    except ValueError as error:
        raise CommandError(f"--options is not JSON: {error}.") from error
    if not isinstance(value, dict):
        raise CommandError("--options is not a JSON object.")
    return value
