"""settings/file: the set-up as YAML, to download, or to edit, review and apply."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from sessions_app.errors import Refusal
from sessions_app.pages.access import UserRequest, refusal_as_message, status_of
from synapse_app.config import apply, recipes
from synapse_app.config.export import export


class FileForm(forms.Form):
    text = forms.CharField(
        label="The file",
        strip=False,
        widget=forms.Textarea(
            {"rows": 22, "spellcheck": "false", "wrap": "off", "data-secret": True}
        ),
        help_text="A reference such as ${NAME} keeps the stored secret. For a new one, write its "
        "value there.",
    )
    prune = forms.BooleanField(label="Delete what the file’s lists do not name", required=False)


@login_required
@never_cache
@sensitive_post_parameters()
def config_file(request: UserRequest) -> HttpResponse:
    if request.method == "POST":
        return _review_or_apply(request, FileForm(request.POST))
    if not request.membership.is_owner:
        return _page(request)
    text = ""
    if recipe := request.GET.get("recipe"):
        with refusal_as_message(request):
            text = recipes.text_of(recipe)
    return _page(request, form=FileForm(initial={"text": text or export(by=request.membership)}))


def _review_or_apply(request: UserRequest, form: FileForm) -> HttpResponse:
    if not form.is_valid():
        return _page(request, form=form, status=400)
    file: dict[str, Any] = {
        "by": request.membership,
        "source": form.cleaned_data["text"].encode(),
        "prune": form.cleaned_data["prune"],
    }
    try:
        plan = apply.plan(**file)
        if not (reviewed := request.POST.get("reviewed")):
            return _page(request, form=form, plan=plan)
        if reviewed != plan.digest:
            return _page(request, form=form, plan=plan, is_stale=True, status=409)
        report = apply.apply(**file, reviewed=reviewed)
    except Refusal as refusal:
        form.add_error(None, str(refusal))
        return _page(request, form=form, status=status_of(refusal))
    messages.success(request, f"Made {len(report.changes):,} change{pluralize(report.changes)}.")
    if not report.new_targets:
        return redirect("config-file")
    # No redirect: a generated secret would have to wait in a cookie or the session.
    made = [(each, request.build_absolute_uri(each.url)) for each in report.new_targets]
    return _page(request, form=FileForm(initial={"text": export(by=request.membership)}), made=made)


@login_required
@never_cache
def download(request: UserRequest) -> HttpResponse:
    if not request.membership.is_owner:
        return redirect("config-file")
    return HttpResponse(
        export(by=request.membership),
        content_type="application/yaml; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="navi.yaml"'},
    )


def _page(request: UserRequest, *, status: int = 200, **context: Any) -> HttpResponse:
    context["recipes"] = recipes.titles()
    return render(request, "settings/file.html", context, status=status)


urlpatterns = [
    path("settings/file", config_file, name="config-file"),
    path("settings/file/navi.yaml", download, name="config-download"),
]
