"""What every page shares: who is asking, and how a refusal gets onto a form."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Membership, User, Workspace


class UserRequest(HttpRequest):
    """The request of a view behind `login_required`."""

    user: User
    workspace: Workspace
    membership: Membership
    htmx: HtmxDetails


def show_refusal(form: forms.BaseForm, refusal: Refusal) -> None:
    form.add_error(refusal.field if refusal.field in form.fields else None, str(refusal))


def status_of(refusal: Refusal) -> int:
    return 409 if isinstance(refusal, Conflict) else 400


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    """For a button, which has no form to show a refusal on."""
    try:
        yield
    except Refusal as refusal:
        messages.error(request, str(refusal))


def offer(form: forms.BaseForm, name: str, choices: Iterable[tuple[Any, str]]) -> None:
    field = form.fields[name]
    assert isinstance(field, forms.ChoiceField)
    field.choices = [(str(value), label) for value, label in choices]


def status_of_page(request: UserRequest, *shown: forms.BaseForm | None) -> int:
    """A refusal's status lets a reload send the form again, which keeps what was typed.

    htmx would not show a whole page with that status, and a reload repeats none of its requests.
    """
    return (
        400 if not request.htmx and any(form is not None and form.errors for form in shown) else 200
    )
