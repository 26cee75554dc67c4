"""The inbox, and the devices that it is pushed to."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from sessions_app.models import Notification
from sessions_app.notifications import devices, inbox
from sessions_app.pages import turns
from sessions_app.pages.access import UserRequest
from sessions_app.pages.workspaces import follows_a_move, for_every_member

PAGE_SIZE = 30


@login_required
@require_safe
def listing(request: UserRequest) -> HttpResponse:
    only_unread = "unread" in request.GET
    found = inbox.of(request.membership).order_by("-id")
    found = found.select_related("session", "escalation", "acknowledged_by")
    found = found.annotate(approval_status=F("approval__status"))
    unread = found.filter(unread_marks__membership=request.membership)
    paginator = Paginator(unread if only_unread else found, PAGE_SIZE)
    context = {"page": paginator.get_page(request.GET.get("page")), "only_unread": only_unread}
    if request.htmx:
        return render(request, "notifications/inbox.html", context)
    push = {"devices": request.user.push_subscriptions.order_by("id"), "key": devices.public_key()}
    return render(request, "notifications/page.html", context | push)


@login_required
@require_safe
@follows_a_move(Notification)
def follow(request: UserRequest, pk: int) -> HttpResponse:
    """Lead to what the notification is about. A GET, because toasts and pushes open it too."""
    notification = get_object_or_404(request.workspace.notifications, pk=pk)
    inbox.mark_read(membership=request.membership, ids=[pk])
    is_page = hasattr(notification, "escalation") and not notification.approval_id
    if is_page and "cause" not in request.GET:
        return redirect("escalation", pk)
    if notification.link:
        return redirect(notification.url)
    if session := notification.session:
        cause = turns.latest_at(session, notification.created_at)
        return redirect(f"{session.get_absolute_url()}?at={cause}" if cause else session)
    if notification.run_id:  # its session has been deleted
        return redirect("notification-receipt", pk)
    return redirect("notifications")


@for_every_member
@login_required
@require_POST
def read_all(request: UserRequest) -> HttpResponse:
    inbox.mark_read(membership=request.membership)
    return redirect("notifications")


@for_every_member
@login_required
@require_POST
def send_test(request: UserRequest) -> HttpResponse:
    # In the personal workspace, so that it reaches nobody else's devices.
    inbox.create(workspace_id=request.user.workspace.pk, message="This is a test notification.")
    toast = {"message": "A test is on its way to your devices and channels."}
    return trigger_client_event(HttpResponse(status=204), "toast", toast)


@for_every_member
@login_required
@require_POST
def remove_device(request: UserRequest, pk: int) -> HttpResponse:
    devices.remove(device=get_object_or_404(request.user.push_subscriptions, pk=pk))
    messages.success(request, "Device removed.")
    return redirect("notifications")


urlpatterns = [
    path("notifications", listing, name="notifications"),
    path("notifications/read", read_all, name="notifications-read"),
    path("notifications/test", send_test, name="notifications-test"),
    path("notifications/<int:pk>", follow, name="notification"),
    path("notifications/devices/<int:pk>/remove", remove_device, name="device-remove"),
]
