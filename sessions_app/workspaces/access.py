"""The one place that says in which workspace a request acts, and what its person may do there."""

from django.db.models import QuerySet

from sessions_app.errors import Forbidden, Missing
from sessions_app.models import Membership, User

HEADER = "Navi-Workspace"

_NEEDS = {
    Membership.Role.OWNER.value: "Only an owner of this workspace can do that.",
    Membership.Role.RESPONDER.value: "A viewer can read this workspace, but not act in it.",
}


def in_force() -> QuerySet[Membership]:
    """The memberships that count. A deactivated person's do not."""
    return Membership.objects.filter(user__is_active=True)


def enter(user: User, slug: str = "") -> Membership:
    """The person's membership of this workspace, or with no slug of their personal one.

    It carries the `user` and the `workspace`. To an outsider, a workspace does not exist.
    """
    slug = slug.strip().lower()
    mine = Membership.objects.filter(user=user).select_related("workspace")
    chosen = mine.filter(workspace__slug=slug) if slug else mine.filter(workspace__person=user)
    if not (slug.isprintable() and (membership := chosen.first())):
        raise Missing("You are not a member of such a workspace.", code="no_workspace")
    membership.user = user
    if membership.workspace.is_personal:
        membership.workspace.person = user
    return membership


def require(membership: Membership, role: str) -> None:
    if not membership.is_at_least(role):
        raise Forbidden(_NEEDS[role], code="role")
