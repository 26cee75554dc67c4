"""Making and changing shared workspaces."""

import re

from django.db import IntegrityError, transaction
from django.dispatch import Signal
from django.utils.text import slugify

from agents.text import storable
from sessions_app import commit_log
from sessions_app.accounts import scopes
from sessions_app.errors import Conflict, Forbidden, Refusal
from sessions_app.live import stream
from sessions_app.models import Membership, Role, User, Workspace
from sessions_app.workspaces import audit

MAX_NAME_LENGTH = 100
MAX_SLUG_LENGTH = 40
MOST_OWNED = 50
_SLUG = re.compile(rf"[a-z0-9][a-z0-9_-]{{0,{MAX_SLUG_LENGTH - 1}}}")


about_to_create = Signal()
"""With `by`, the person who wants a workspace. A receiver may raise a Refusal."""


@transaction.atomic
def create(
    *, by: User, name: str = "", slug: str = "", role: str = Role.USER, owner: User | None = None
) -> Workspace:
    """Its maker is its first owner, unless an operator names another.

    Either of `name` and `slug` can stand for the other.
    """
    owner = owner or by
    if role == Role.ADMIN:
        _require_admin(by)
    if (
        owner.memberships.filter(role=Membership.Role.OWNER, workspace__person=None).count()
        >= MOST_OWNED
    ):
        raise Conflict(f"A person owns at most {MOST_OWNED} shared workspaces.", code="limit")
    about_to_create.send(Workspace, by=by)
    name = _name(name or slug)
    slug = _slug(slug or slugify(name)[:MAX_SLUG_LENGTH])
    try:
        workspace = Workspace.objects.create(
            slug=slug, name=name, role=role, time_zone=owner.time_zone
        )
    except IntegrityError:
        raise Conflict("That slug is taken. Choose another.", code="taken", field="slug") from None
    workspace.memberships.create(user=owner, role=Membership.Role.OWNER)
    audit.record(workspace, "workspace.created", workspace, by=by, owner=owner, role=role)
    commit_log.info("workspace.created", workspace=workspace.pk, by=by.pk)
    return workspace


@transaction.atomic
def update(
    *, workspace: Workspace, by: User, name: str | None = None, role: str | None = None
) -> None:
    """The slug never changes, since links and scripts hold it."""
    require_shared(workspace)
    if role == Role.ADMIN and not workspace.is_admin:
        scopes.require_approve("give a workspace the admin role", field="role")
        _require_admin(by)
    changes = {"name": None if name is None else _name(name), "role": role}
    before = audit.values_of(workspace, changes)
    Workspace.objects.filter(pk=workspace.pk).update(**{k: v for k, v in changes.items() if v})
    workspace.refresh_from_db(fields=[*changes])
    if fields := audit.differing(workspace, before):
        audit.record(workspace, "workspace.changed", workspace, fields=fields, role=role)
    stream.readmit(workspace.pk)


def named(slug: str) -> Workspace:
    """For the operator's commands, which need no membership."""
    if workspace := Workspace.objects.filter(slug=storable(slug).strip().lower()).first():
        return workspace
    raise Refusal(f"There is no workspace with the slug “{slug}”.")


def require_shared(workspace: Workspace) -> None:
    if workspace.is_personal:
        raise Conflict(
            "A personal workspace goes with its account. Make a shared one to work with others.",
            code="personal",
        )


def _require_admin(person: User) -> None:
    if not person.is_admin:
        raise Forbidden(
            "Only an admin gives a workspace the admin role.", code="admin_only", field="role"
        )


def _name(typed: str) -> str:
    name = " ".join(storable(typed).removeprefix("\ufeff").split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise Refusal(f"A name has 1 to {MAX_NAME_LENGTH} characters.", field="name")
    return name


def _slug(typed: str) -> str:
    slug = typed.strip().lower()
    if not _SLUG.fullmatch(slug):
        raise Refusal(
            f"Give a slug of 1 to {MAX_SLUG_LENGTH} Latin letters, digits and hyphens.",
            field="slug",
        )
    if re.fullmatch(rf"{Workspace.PERSONAL_PREFIX}\d+", slug):
        raise Refusal("Slugs of this form are kept for personal workspaces.", field="slug")
    return slug
