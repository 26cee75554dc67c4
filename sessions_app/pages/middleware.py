"""What holds for every page and form, in the app and in admin, with no code in its view."""

import time
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from sessions_app.encryption import keyed_digest
from sessions_app.models.accounts import Submission
from sessions_app.pages.access import UserRequest

PAGES = ("/app/", "/w/", "/admin/")
REMEMBERED_FOR = timedelta(days=7)
ANSWER_TIMEOUT_SECONDS = 10
REPEAT_IGNORED = "That was sent twice. navi ignored the repeat."


class PageMiddleware(MiddlewareMixin):
    def process_exception(self, request: UserRequest, error: Exception) -> HttpResponse | None:
        """A notification outlives the target, timer or other thing that it leads to."""
        is_missing = isinstance(error, Http404) and request.method == "GET" and not request.htmx
        if is_missing and hasattr(request, "workspace"):
            links = (request.path, request.path_info)
            if request.workspace.notifications.filter(link__in=links).exists():
                messages.info(request, "What that notification was about has been deleted.")
                return redirect("notifications")
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if not request.path.startswith(PAGES):
            return response
        if request.method == "POST" and _asks_to_sign_in(response):
            # Signing in ends in a GET, which the address of a button would refuse.
            page = _page_of_origin(request) or settings.LOGIN_REDIRECT_URL
            response["Location"] = redirect_to_login(page)["Location"]
        # One address answers with a page or a fragment, and Back must not show the fragment.
        patch_vary_headers(response, ["HX-Request"])
        return response


class SubmitOnceMiddleware(MiddlewareMixin):
    """Lets a form act once, however often a double click, a reload or a retry sends it."""

    def process_view(self, request: UserRequest, *view: Any) -> HttpResponse | None:
        if not (digest := _digest(request)):
            return None
        submission, is_first = request.user.submissions.get_or_create(digest=digest)
        if not is_first:
            return _answer_repeat(request, submission)
        request.user.submissions.filter(created_at__lt=timezone.now() - REMEMBERED_FOR).delete()
        request.META["navi.submission"] = submission.pk
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if pk := request.META.get("navi.submission"):
            submission = Submission.objects.filter(pk=pk)
            if _is_refusal(response):
                submission.delete()  # It was refused, so it may be tried again.
            else:
                location = response.get("Location") or response.get("HX-Redirect", "")
                submission.update(is_answered=True, location=location)
        return response


def _digest(request: UserRequest) -> str | None:
    """What a repeat has in common with the first request, and a deliberate second one has not.

    submissions.js gives each an id: a header for htmx, else a field. Without scripts the CSRF
    token serves, since Django masks it afresh for each page that it renders.
    """
    if request.method != "POST" or not request.path.startswith(PAGES):
        return None
    sent = request.headers.get("X-Submission")
    if not request.htmx:
        sent = request.POST.get("csrfmiddlewaretoken")
    if not sent or not request.user.is_authenticated:
        return None
    content = (request.user.pk, sent, request.get_full_path(), sorted(request.POST.lists()))
    return keyed_digest("submission", ascii(content))


def _answer_repeat(request: UserRequest, first: Submission) -> HttpResponse:
    """Lead to where the first request led. A page is not kept, since it may show a secret."""
    answer = Submission.objects.filter(pk=first.pk)
    deadline = time.monotonic() + ANSWER_TIMEOUT_SECONDS
    while answer.filter(is_answered=False).exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    if location := answer.values_list("location", flat=True).first():
        messages.info(request, REPEAT_IGNORED)
        return HttpResponseClientRedirect(location) if request.htmx else redirect(location)
    if request.htmx:
        return trigger_client_event(HttpResponse(status=204), "toast", {"message": REPEAT_IGNORED})
    return render(request, "already_sent.html", {"back": _page_of_origin(request)}, status=409)


def _is_refusal(response: HttpResponse) -> bool:
    """The admin answers a refused form with 200, and its errors."""
    context = getattr(response, "context_data", None) or {}
    has_errors = context.get("errors") or getattr(context.get("form"), "errors", None)
    return 400 <= response.status_code < 500 or bool(has_errors)


def _asks_to_sign_in(response: HttpResponse) -> bool:
    return response.get("Location", "").startswith(f"{settings.LOGIN_URL}?next=")


def _page_of_origin(request: HttpRequest) -> str | None:
    page = urlsplit(request.headers.get("Referer", ""))
    return page._replace(scheme="", netloc="").geturl() if page.path.startswith(PAGES) else None
