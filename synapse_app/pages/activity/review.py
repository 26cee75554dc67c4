"""The skipped events that wait for a review, and the one tap that answers."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import BigIntegerField, Count, Max
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from sessions_app.pages.access import UserRequest, refusal_as_message
from sessions_app.pages.workspaces import for_responders
from synapse_app.models import Delivery
from synapse_app.pages.activity import selection
from synapse_app.pages.activity.filters import Filters
from synapse_app.reviews import answers, marks, offered_rules

MOST_SHOWN = 50


@login_required
@require_safe
@vary_on_headers("HX-Request")
def review_list(request: UserRequest) -> HttpResponse:
    pending = marks.pending(request.workspace)
    # "contested" sorts first, and those are the likelier to be wanted. The oldest come first, so
    # that a new row seldom moves the button under a finger.
    shown = pending.select_related("delivery__target").order_by("doubt", "id")
    context = {
        "reviews": shown.defer(*(f"delivery__{name}" for name in Delivery.BULKY))[:MOST_SHOWN],
        **pending.aggregate(count=Count("id"), newest=Max("id")),
    }
    if request.htmx:
        return render(request, "activity/review_list.html", context)
    offers = offered_rules.for_workspace(request.workspace) if request.membership.is_owner else []
    return render(request, "activity/review.html", context | {"suggestions": offers})


@for_responders
@login_required
@require_POST
def answer(request: UserRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery.objects.of(request.workspace).defer("body"), pk=pk)
    if (wanted := request.POST.get("wanted")) not in ("true", "false"):
        messages.error(request, "Say whether the event was wanted.")
    else:
        with refusal_as_message(request):
            done = answers.answer(
                delivery=delivery,
                wanted=wanted == "true",
                confirm="confirm" in request.POST,
                by=request.user,
            )
            messages.success(request, done)
    if "from_list" in request.POST:
        return redirect("reviews")
    return redirect(delivery.get_absolute_url() + Filters(request.GET).query)


class DismissForm(forms.Form):
    up_to = forms.IntegerField(min_value=1, max_value=BigIntegerField.MAX_BIGINT)
    """What has been listed since the page was shown stays."""


@for_responders
@login_required
@require_POST
def dismiss(request: UserRequest) -> HttpResponse:
    form = DismissForm(request.POST)
    if form.is_valid():
        count = marks.dismiss(workspace=request.workspace, **form.cleaned_data)
        messages.success(request, f"Dismissed {selection.events(count)}.")
    else:
        messages.error(request, "Nothing was dismissed. Try again.")
    return redirect("reviews")


urlpatterns = [
    path("activity/review/dismiss", dismiss, name="reviews-dismiss"),
    path("activity/review", review_list, name="reviews"),
    path("activity/<int:pk>/review", answer, name="review-answer"),
]
