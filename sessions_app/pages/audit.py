"""settings/audit: who did what."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_safe

from sessions_app.models import AuditEntry, Workspace
from sessions_app.pages.access import UserRequest, refusal_as_message
from sessions_app.workspaces import audit_search
from sessions_app.workspaces.doors import Via

PER_PAGE = 50
DOORS: dict[str, str] = {
    Via.APP: "The app",
    Via.API: "The API",
    Via.ADMIN: "The admin site",
    Via.COMMAND: "A command",
    Via.NTFY: "ntfy",
    Via.TELEGRAM: "Telegram",
    Via.SLACK: "Slack",
    Via.AGENT: "The agent",
    Via.NAVI: "navi itself",
}


def _day(label: str) -> forms.DateField:
    years = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(3000, 1, 1))]
    widget = forms.DateInput({"type": "date"})
    return forms.DateField(label=label, required=False, widget=widget, validators=years)


class Filters(forms.Form):
    q = forms.CharField(label="Subject", required=False, max_length=300)
    actor = forms.CharField(label="Who", required=False, widget=forms.Select)
    action = forms.CharField(label="What", required=False, widget=forms.Select)
    via = forms.ChoiceField(label="Through", required=False, choices=[("", "Any"), *DOORS.items()])
    first_day = _day("From")
    last_day = _day("To")

    def __init__(self, data: Any, workspace: Workspace) -> None:
        super().__init__(data)
        self.workspace = workspace
        for name, everything in (("actor", "Anyone"), ("action", "Anything")):
            seen = workspace.audit_entries.values_list(name, flat=True).distinct()
            values = sorted({*seen, data.get(name, "")} - {""})
            self.fields[name].widget.choices = [("", everything), *((v, v) for v in values)]

    def entries(self) -> QuerySet[AuditEntry]:
        if not self.is_valid():
            return AuditEntry.objects.order_by("-id").none()
        chosen = dict(self.cleaned_data)
        first, last = chosen.pop("first_day"), chosen.pop("last_day")
        return audit_search.find(
            self.workspace,
            since=first and self._start_of(first),
            until=last and self._start_of(last + timedelta(days=1)),
            **chosen,
        )

    def _start_of(self, day: date) -> datetime:
        return datetime.combine(day, time.min, self.workspace.zone)


@login_required
@require_safe
def trail(request: UserRequest) -> HttpResponse:
    filters = Filters(request.GET, request.workspace)
    page = Paginator(filters.entries(), PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "filters": filters,
        "page": page,
        "rows": [(entry, DOORS.get(entry.via, entry.via), _in_words(entry)) for entry in page],
        "kept_days": settings.NAVI_AUDIT_KEEP_DAYS,
    }
    return render(request, "settings/audit.html", context, status=400 if filters.errors else 200)


@login_required
@require_safe
def export(request: UserRequest) -> HttpResponse:
    filters = Filters(request.GET, request.workspace)
    if filters.is_valid():
        with refusal_as_message(request):
            return audit_search.as_csv(filters.entries())
    return redirect(f"{request.path.removesuffix('/export')}?{request.GET.urlencode()}")


def _in_words(entry: AuditEntry) -> str:
    return " · ".join(
        f"{name.replace('_', ' ')}: {', '.join(map(str, each)) if isinstance(each, list) else each}"
        for name, each in entry.details.items()
        if name not in ("id", "session")
    )


urlpatterns = [
    path("settings/audit", trail, name="audit"),
    path("settings/audit/export", export, name="audit-export"),
]
