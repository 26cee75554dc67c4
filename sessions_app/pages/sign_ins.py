"""A connection's Sign in and Sign out, and where the service sends the browser back to."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from sessions_app.connections import sign_ins
from sessions_app.errors import Refusal
from sessions_app.models import Connection
from sessions_app.pages.access import UserRequest, refusal_as_message
from sessions_app.pages.connections import owned


@login_required
@require_POST
def sign_in(request: UserRequest, pk: int) -> HttpResponse:
    connection, url = owned(request, pk), reverse("connection", args=[pk])
    with refusal_as_message(request):
        here = request.build_absolute_uri("/")
        url = sign_ins.start(connection=connection, by=request.user, opened_at=here)
    # The content security policy lets no plain form lead to another site.
    return HttpResponseClientRedirect(url) if request.htmx else redirect(url)


@login_required
@require_POST
def sign_out(request: UserRequest, pk: int) -> HttpResponse:
    connection = owned(request, pk)
    with refusal_as_message(request):
        if sign_ins.sign_out(connection=connection):
            messages.success(request, f"Signed {connection} out.")
        else:
            unconfirmed = "The service did not confirm it, so withdraw navi's access there too."
            messages.warning(request, f"Signed {connection} out. {unconfirmed}")
    return redirect("connection", pk)


@require_GET
@never_cache
def callback(request: HttpRequest, number: int) -> HttpResponse:
    """It needs no login, since a sign-in that was started over REST can end in any browser."""
    state, url = request.GET.get("state", ""), request.build_absolute_uri()
    try:
        connection = sign_ins.finish(connection_id=number, state=state, callback_url=url)
        level, text = messages.SUCCESS, f"{connection} is signed in."
    except Refusal as refusal:
        level, text = messages.ERROR, str(refusal)
    if request.user.is_authenticated:
        theirs = Connection.objects.filter(pk=number, workspace__memberships__user=request.user)
        if known := theirs.first():
            messages.add_message(request, level, text)
            return redirect(known.workspace.page_url(known.page))
    is_done = level == messages.SUCCESS
    context = {"is_done": is_done, "text": text}
    return render(request, "connections/signed_in.html", context, status=200 if is_done else 400)


urlpatterns = [
    path("settings/connections/<int:pk>/sign-in", sign_in, name="connection-sign-in"),
    path("settings/connections/<int:pk>/sign-out", sign_out, name="connection-sign-out"),
]
public_urlpatterns = [path("oauth/<int:number>/callback", callback)]
