"""The pages that list, add and look after targets."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from sessions_app.errors import Refusal
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal, status_of_page
from synapse_app import wire
from synapse_app.inbound import rejected, samples
from synapse_app.models import Delivery, RefusedRequest, Target, WhenBusy
from synapse_app.pages.target_forms import (
    DetailsForm,
    NewTargetForm,
    OptionsForm,
    RotateForm,
)
from synapse_app.preferences import user_settings
from synapse_app.targets import targets


@login_required
def target_list(request: UserRequest) -> HttpResponse:
    deliveries = Delivery.objects.filter(target=OuterRef("pk")).order_by("-id")
    refusals = RefusedRequest.objects.filter(target=OuterRef("pk"))
    listed = targets.owned_by(request.workspace).annotate(
        delivered_at=Subquery(deliveries.values("created_at")[:1]),
        refused_at=Subquery(refusals.values("created_at")[:1]),
    )
    rows = [
        (target, request.build_absolute_uri(target.url))
        for target in listed.select_related("poller").order_by("-created_at")
    ]
    return render(request, "settings/targets/list.html", {"rows": rows})


@login_required
@never_cache
@sensitive_post_parameters("secret")
def new(request: UserRequest) -> HttpResponse:
    form = NewTargetForm(request.POST or None)
    chosen = request.POST.get("scheme", "")
    options_forms = {
        name: OptionsForm(request.POST if name == chosen else None, scheme=name)
        for name, scheme in wire.SCHEMES.items()
        if scheme.options_model
    }
    options = options_forms.get(chosen)
    if form.is_valid() and (options is None or options.is_valid()):
        fields = form.cleaned_data
        try:
            target = targets.create(
                workspace=request.workspace,
                token_ref=fields["token_ref"],
                scheme=fields["scheme"],
                secret=fields["secret"],
                options=options.cleaned_data if options else None,
                when_busy=WhenBusy.QUEUE
                if fields["queue"] and wire.SCHEMES[chosen].is_chat
                else "",
            )
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            # No redirect: the secret would have to wait in a cookie or the session.
            page = _page(request, target, new_secret="" if fields["secret"] else target.secret)
            return push_url(page, reverse("target", args=[target.pk]))
    context = {
        "form": form,
        "options_form": options,
        "options_forms": options_forms,
        "queues": _queues(request),
    }
    return render(
        request, "settings/targets/new.html", context, status=status_of_page(request, form, options)
    )


@login_required
def detail(request: UserRequest, pk: UUID) -> HttpResponse:
    target = _own(request, pk)
    if request.method != "POST":
        return _page(request, target)
    form, options = DetailsForm(request.POST, target=target), _options_form(target, request.POST)
    if form.is_valid() and (options is None or options.is_valid()):
        fields: dict[str, Any] = form.cleaned_data | (
            {"options": options.cleaned_data} if options else {}
        )
        try:
            targets.update(target=target, **fields)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "The target is saved.")
            return redirect("target", pk)
    return _page(request, _own(request, pk), form=form, options_form=options)


@login_required
@require_POST
@never_cache
@sensitive_post_parameters("secret")
def rotate(request: UserRequest, pk: UUID) -> HttpResponse:
    target, form = _own(request, pk), RotateForm(request.POST)
    if form.is_valid():
        secret = form.cleaned_data["secret"]
        grace = targets.ROTATION_GRACE if form.cleaned_data["keep_old"] else timedelta(0)
        try:
            targets.rotate(target=target, secret=secret, grace=grace)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            shown = "" if secret or target.is_bot else target.secret
            return _page(request, target, rotated=True, new_secret=shown)
    return _page(request, _own(request, pk), rotate_form=form)


@login_required
@require_POST
def send_test_event(request: UserRequest, pk: UUID) -> HttpResponse:
    try:
        return redirect(samples.send(target=_own(request, pk)))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("target", pk)


@login_required
@require_POST
def switch(request: UserRequest, pk: UUID, is_active: bool) -> HttpResponse:
    try:
        targets.update(target=_own(request, pk), is_active=is_active)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect("target", pk)


@login_required
@require_POST
def keep_reused_ids(request: UserRequest, pk: UUID) -> HttpResponse:
    target = _own(request, pk)
    with refusal_as_message(request):
        targets.update(target=target, options=target.options | {"duplicates": "id_and_body"})
        messages.success(request, "From now on, other content under a known id is a new event.")
    return redirect("target", pk)


@login_required
@require_POST
def delete(request: UserRequest, pk: UUID) -> HttpResponse:
    targets.delete(target=_own(request, pk))
    messages.success(request, "The target is deleted. Its events stay in Activity.")
    return redirect("targets")


def _own(request: UserRequest, pk: UUID) -> Target:
    return get_object_or_404(targets.owned_by(request.workspace), pk=pk)


def _options_form(target: Target, data: Any = None) -> OptionsForm | None:
    if target.sender.options_model is None:
        return None
    return OptionsForm(data, scheme=target.scheme, stored=target.options)


def _queues(request: UserRequest) -> bool:
    return user_settings.of(request.workspace).when_busy != WhenBusy.NEW_SESSION


def _page(request: UserRequest, target: Target, **context: Any) -> HttpResponse:
    defaults = {
        "target": target,
        "url": request.build_absolute_uri(target.url),
        "is_public": bool(settings.NAVI_PUBLIC_URL),
        "in_grace": len(target.valid_secrets) > 1,
        "last_delivery": target.deliveries.defer(*Delivery.BULKY).last(),
        "refusals": target.refusals.all(),
        "queues": _queues(request) or target.when_busy,
        "is_setting_up": not Delivery.objects.of(request.workspace).exists(),
        "form": DetailsForm(target=target),
        "options_form": _options_form(target),
        "drops_reused_ids": target.options.get("duplicates") == "id"
        and target.refusals.filter(cause=rejected.REUSED_ID).exists(),
        "rotate_form": RotateForm(),
    }
    status = status_of_page(request, *map(context.get, ("form", "options_form", "rotate_form")))
    return render(request, "settings/targets/detail.html", defaults | context, status=status)


urlpatterns = [
    path("settings/targets", target_list, name="targets"),
    path("settings/targets/new", new, name="target-new"),
    path("settings/targets/<uuid:pk>", detail, name="target"),
    path("settings/targets/<uuid:pk>/test", send_test_event, name="target-test"),
    path("settings/targets/<uuid:pk>/rotate", rotate, name="target-rotate"),
    path("settings/targets/<uuid:pk>/enable", switch, {"is_active": True}, name="target-enable"),
    path("settings/targets/<uuid:pk>/disable", switch, {"is_active": False}, name="target-disable"),
    path(
        "settings/targets/<uuid:pk>/keep-reused-ids", keep_reused_ids, name="target-keep-reused-ids"
    ),
    path("settings/targets/<uuid:pk>/delete", delete, name="target-delete"),
]
