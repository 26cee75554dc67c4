"""The option `--workspace`, which every command that takes an account has."""

from argparse import ArgumentParser

from sessions_app.accounts import accounts
from sessions_app.errors import Missing, Refusal
from sessions_app.models import Membership, Workspace
from sessions_app.workspaces import access, workspaces


def add_option(parser: ArgumentParser, help: str = "default: the account's personal one") -> None:
    parser.add_argument("--workspace", metavar="SLUG", default="", help=help)


def workspace_of(username: str, slug: str, *, role: str) -> Workspace:
    return membership_of(username, slug, role=role).workspace


def membership_of(username: str, slug: str, *, role: str) -> Membership:
    """The account needs the role that it would need in the app."""
    user = accounts.named(username)
    try:
        membership = access.enter(user, slug)
    except Missing:
        raise Refusal(f"{user} is not a member of {workspaces.named(slug).slug}.") from None
    access.require(membership, role)
    return membership


def narrowed_to(username: str | None, slug: str, *, role: str) -> Workspace | None:
    """For a command that needs neither option, and without them looks in every workspace."""
    if username:
        return workspace_of(username, slug, role=role)
    return workspaces.named(slug) if slug else None
