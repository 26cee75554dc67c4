"""What the model calls have cost, by target, rule and day."""

from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from sessions_app.pages.access import UserRequest
from synapse_app.limits import costs

PERIODS = {"1": "Today", "7": "7 days", "30": "30 days", "90": "90 days"}


@login_required
@require_safe
def cost_report(request: UserRequest) -> HttpResponse:
    chosen = request.GET.get("days", "")
    days = int(chosen) if chosen in PERIODS else costs.DEFAULT_DAYS
    report = costs.report(request.workspace, days=days)
    context = {"report": report, "periods": PERIODS, "chosen": str(days)}
    return render(request, "activity/costs.html", context)


urlpatterns = [path("activity/costs", cost_report, name="costs")]
