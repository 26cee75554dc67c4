"""The one place that says in which workspace a request acts, and what its person may do there."""

from django.db.models import QuerySet

from agents.text import storable
from sessions_app.errors import Forbidden, Missing
from sessions_app.models import ApiToken, Membership, User

HEADER = "Navi-Workspace"

_NEEDS = {
    Membership.Role.OWNER.value: "Only an owner of this workspace can do that.",
    Membership.Role.RESPONDER.value: "A viewer can read this workspace, but not act in it.",
}


def in_force() -> QuerySet[Membership]:
    """The memberships that count. A deactivated person's do not."""
    return Membership.objects.filter(user__is_active=True)


def enter(user: User, slug: str = "", *, token: ApiToken | None = None) -> Membership:
    """The person's membership of this workspace. It carries the `user` and the `workspace`.

    With no slug it is the token's workspace, or else the personal one. To an outsider, and to a
    token that is for another one, a workspace does not exist.
    """
    slug, only_in = storable(slug).strip().lower(), token and token.only_in_id
    mine = Membership.objects.filter(user=user).select_related("workspace")
    if slug:
        mine = mine.filter(workspace__slug=slug)
    if only_in:
        mine = mine.filter(workspace=only_in)
    if not (
        membership := (mine if slug or only_in else mine.filter(workspace__person=user)).first()
    ):
        raise Missing("You are not a member of such a workspace.", code="no_workspace")
    membership.user = user
    if membership.workspace.is_personal:
        membership.workspace.person = user
    return membership


def require(membership: Membership, role: str) -> None:
    if not membership.is_at_least(role):
        raise Forbidden(_NEEDS[role], code="role")


def require_whole_account(token: ApiToken | None) -> None:
    """For what reaches beyond one workspace, such as a channel, which hears from all of them."""
    if token and token.only_in_id:
        raise Forbidden("This token works in one workspace only.", code="one_workspace")
