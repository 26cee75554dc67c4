"""What the API token behind a request may do, within its person's role.

Whatever answers for a person, or lets more happen without asking one, calls `require_approve`
in the function that makes the change. So no route can offer a way round it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sessions_app.errors import Forbidden
from sessions_app.models import ApiToken
from sessions_app.trust.parties import MEMBERS, TOKEN

Scope = ApiToken.Scope

_token: ContextVar[ApiToken | None] = ContextVar("token", default=None)


@contextmanager
def request() -> Iterator[None]:
    """The token that is admitted in this block counts until its end."""
    before = _token.set(None)
    try:
        yield
    finally:
        _token.reset(before)


def admit(token: ApiToken | None, scope: str) -> None:
    """Someone who is signed in has no token, and only their role limits them."""
    if token and scope not in token.scopes:
        raise Forbidden(f"This token lacks the scope “{scope}”.", code="scope")
    _token.set(token)


def may_approve() -> bool:
    token = _token.get()
    return token is None or Scope.APPROVE in token.scopes


def require_approve(to: str, *, field: str | None = None) -> None:
    """`to` ends a sentence, as in "add a share"."""
    if not may_approve():
        raise Forbidden(f"A token needs the scope “approve” to {to}.", code="scope", field=field)


def sources_of_request() -> list[str]:
    """Whose words a message or a task is. On a member's words alone, risky calls run unasked."""
    return [MEMBERS] if may_approve() else [MEMBERS, TOKEN]
