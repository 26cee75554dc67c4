"""What every page shares: who is asking, and how a refusal gets onto a form."""

from django import forms
from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from sessions_app.errors import Conflict, Refusal
from sessions_app.models import User


class UserRequest(HttpRequest):
    """The request of a view behind `login_required`."""

    user: User
    htmx: HtmxDetails


def show_refusal(form: forms.BaseForm, refusal: Refusal) -> None:
    form.add_error(refusal.field if refusal.field in form.fields else None, str(refusal))


def status_of(refusal: Refusal) -> int:
    return 409 if isinstance(refusal, Conflict) else 400
